# Runs a merge request's tests in a sandbox. Add it to .gitlab-ci.yml.
test:
  tags: [sbx] # a runner where sbx is installed, and `sbx-run --check` passes
  script:
    # Unlike --raw, text spells out control characters, with which a program could hide its log.
    - >-
      sbx-contract --timeout 10m --memory 2Gi --dir . --exclude /sbx-result.json -- make test |
      sbx-run --format text --result sbx-result.json
  retry:
    max: 1
    exit_codes: 4 # the host's fault; failed tests and limits are 1
  artifacts:
    when: always
    paths: [sbx-result.json]
