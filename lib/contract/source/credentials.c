#include "contract/source/credentials.h"

static const char certain[] =
    /* Version control keeps remotes with their tokens, and all that was ever committed. */
    ".git\n.hg\n.svn\n.bzr\n.jj\n.git-credentials\n.gitconfig\n**/.dvc/config.local\n"
    ".env\n.env.*\n!.env.example\n!.env.sample\n!.env.template\n.envrc\n.dev.vars\n"
    ".netrc\n_netrc\n.npmrc\n.pypirc\n.pgpass\n.my.cnf\n.htpasswd\n**/.cargo/credentials*\n"
    ".ssh\n.gnupg\nid_rsa\nid_dsa\nid_ecdsa\nid_ed25519\n"
    ".aws\n.azure\n.kube\n.docker\n.dockercfg\n.s3cfg\n.boto\n.vault-token\n.terraformrc\n"
    "**/.config/gcloud\n**/.config/gh\n**/.streamlit/secrets.toml\n";

static const char likely[] =
    "*.env\n.env[-_]*\n*.pem\n*.key\n*.p12\n*.pfx\n*.jks\n*.keystore\nkubeconfig\n*.kubeconfig\n"
    ".terraform\n*.tfstate\n*.tfstate.*\n*.tfvars\n.yarnrc.yml\nlocal_settings.py\n"
    ".secrets\nsecrets\nsecrets.*\nsecret.*\ncredentials\ncredentials.*\ntoken.json\n"
    "client_secret*.json\nservice[-_]account*.json\n";

struct credential_rules credential_rules_new(struct pool *pool)
{
    struct credential_rules rules = {0};
    ignore_add_lines(pool, &rules.certain, bytes_of(certain));
    ignore_add_lines(pool, &rules.likely, bytes_of(likely));
    return rules;
}
