#include "contract/source/credential_names.h"

const char credential_names[] =
    ".git-credentials\n.gitconfig\n**/.dvc/config.local\n"
    ".env\n.env.*\n!.env.example\n!.env.sample\n!.env.template\n.envrc\n.dev.vars\n"
    ".netrc\n_netrc\n.npmrc\n.pypirc\n.pgpass\n.my.cnf\n.htpasswd\n**/.cargo/credentials*\n"
    ".ssh\n.gnupg\nid_rsa\nid_dsa\nid_ecdsa\nid_ed25519\n"
    ".aws\n.azure\n.kube\n.docker\n.dockercfg\n.s3cfg\n.boto\n.vault-token\n.terraformrc\n"
    "**/.config/gcloud\n**/.config/gh\n**/.streamlit/secrets.toml\n";

const char likely_credential_names[] =
    "*.env\n.env[-_]*\n*.pem\n*.key\n*.p12\n*.pfx\n*.jks\n*.keystore\nkubeconfig\n*.kubeconfig\n"
    ".terraform\n*.tfstate\n*.tfstate.*\n*.tfvars\n.yarnrc.yml\nlocal_settings.py\n"
    ".secrets\nsecrets\nsecrets.*\nsecret.*\ncredentials\ncredentials.*\ntoken.json\n"
    "client_secret*.json\nservice[-_]account*.json\n";

const char version_control_names[] = ".git\n.hg\n.svn\n.bzr\n.jj\n";
