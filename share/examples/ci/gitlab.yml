# Runs a merge request's tests in a sandbox. Add it to .gitlab-ci.yml.
test:
  tags: [sbx] # a runner where sbx is installed, and `sbx-run --check` passes
  script:
    # The log is live. The text format escapes control characters, which could hide output.
    - >-
      sbx-contract --timeout 10m --memory 2Gi --dir . --exclude /sbx-result.json -- make test |
      sbx-run --raw --format text --result sbx-result.json
  retry:
    max: 1
    exit_codes: 125 # sbx could not run it; failed tests have make's code, and limits 124
  artifacts:
    when: always
    paths: [sbx-result.json]
