#include "contract/lint/shell/programs.h"

#include "core/base/text.h"

static const char curl_valued[] =
    "A b C d e E F H K m P Q r t T u U w x X y Y z abstract-unix-socket alt-svc aws-sigv4 cacert "
    "capath cert cert-type ciphers config connect-timeout connect-to continue-at cookie "
    "create-file-mode crlfile curves data data-ascii data-binary data-raw data-urlencode "
    "delegation dns-interface dns-ipv4-addr dns-ipv6-addr dns-servers doh-url egd-file engine "
    "etag-compare expect100-timeout form form-string ftp-account ftp-alternative-to-user "
    "ftp-method ftp-port happy-eyeballs-timeout-ms header hostpubmd5 hostpubsha256 hsts interface "
    "json keepalive-time key key-type krb limit-rate local-port login-options mail-auth mail-from "
    "mail-rcpt max-filesize max-redirs max-time netrc-file noproxy oauth2-bearer parallel-max "
    "pass pinnedpubkey preproxy proto proto-default proto-redir proxy proxy-cacert proxy-capath "
    "proxy-cert proxy-cert-type proxy-ciphers proxy-crlfile proxy-header proxy-key proxy-key-type "
    "proxy-pass proxy-pinnedpubkey proxy-service-name proxy-user proxy1.0 pubkey quote "
    "random-file range rate referer request request-target resolve retry retry-delay "
    "retry-max-time sasl-authzid service-name socks4 socks4a socks5 socks5-hostname speed-limit "
    "speed-time telnet-option time-cond tls-max tls13-ciphers tlspassword tlsuser unix-socket "
    "upload-file url url-query user user-agent variable write-out";

static const char wget_valued[] =
    "A B D e i I l n Q R t T U w X accept accept-regex base bind-address body-data body-file "
    "ca-certificate ca-directory certificate config connect-timeout crl-file default-page "
    "dns-servers dns-timeout domains exclude-directories exclude-domains execute ftp-password "
    "ftp-user header hsts-file http-password http-user include-directories input-file level "
    "limit-rate load-cookies method password pinnedpubkey post-data post-file private-key "
    "progress proxy-password proxy-user quota read-timeout referer reject reject-regex "
    "secure-protocol timeout tries user user-agent wait waitretry warc-file warc-header";

static const char rsync_valued[] =
    "B e f M T address backup-dir block-size bwlimit chmod chown compare-dest compress-level "
    "contimeout copy-as copy-dest debug exclude exclude-from files-from filter groupmap iconv "
    "include include-from info link-dest log-file log-file-format max-delete max-size min-size "
    "modify-window out-format partial-dir password-file port read-batch remote-option rsh "
    "rsync-path stop-at suffix temp-dir timeout usermap write-batch";

static const char tar_valued[] =
    "b C f F g H I K L N T V X after-date blocking-factor directory exclude exclude-from file "
    "files-from format group label listed-incremental mode mtime newer owner sort "
    "strip-components to-command transform use-compress-program xform";

static const struct sh_program programs[] = {
    /* What later commands depend on. */
    {"cd", sh_check_cd, .is_silent = true},
    {"pushd", sh_check_pushd},
    {"popd", sh_check_popd},
    {"pwd", sh_check_pwd},
    {"read mapfile readarray getopts unset", sh_check_read, .is_silent = true},
    {"local declare typeset", sh_check_local, .is_silent = true},
    {"export readonly", sh_check_export, .is_silent = true},
    {"set", sh_check_set, "o", .is_ordered = true, .has_plus_options = true, .is_silent = true},
    {"shift", sh_check_shift, .is_silent = true},
    {"exit", sh_check_exit, .is_silent = true},
    {": true false test [ return", .is_ordered = true, .is_silent = true},
    {"echo", sh_check_echo, .is_ordered = true},
    {"printf", sh_check_printf, "v", .is_ordered = true},
    {"cat", sh_check_cat},
    {"dirname", sh_check_dirname},
    {"basename", sh_check_basename},
    {"realpath readlink", sh_check_realpath},
    {"which", sh_check_which},

    /* Code. */
    {"eval", sh_check_eval},
    {"enable", sh_check_enable},
    {"source .", sh_check_source, .is_ordered = true},
    {"trap", sh_check_trap, .is_ordered = true, .is_silent = true},
    {"sh bash dash ash ksh zsh", sh_check_shell, "o O rcfile init-file", .is_ordered = true,
     .has_plus_options = true},
    {"python python2 python3 pypy pypy3", sh_check_interpreter, "m W X", .code = "c",
     .is_ordered = true},
    {"node nodejs", sh_check_interpreter,
     "C r conditions env-file experimental-loader import input-type loader require",
     .code = "e p eval print", .is_ordered = true},
    {"perl", sh_check_perl, "I", .code = "e E", .attached = "C F i m M x", .is_ordered = true},
    {"ruby", sh_check_perl, "C E I r", .code = "e", .attached = "F i x", .is_ordered = true},
    {"php", sh_check_interpreter, "c d t", .code = "r R", .is_ordered = true},
    {"lua Rscript", sh_check_interpreter, "l", .code = "e", .is_ordered = true},

    /* Commands that run another. */
    {"command", sh_check_command, .is_ordered = true},
    {"builtin nohup setsid busybox", sh_check_wrapper, .is_ordered = true},
    {"exec", sh_check_exec, "a", .is_ordered = true},
    {"sudo doas", sh_check_wrapper, "C D g h p r R t T u U chdir group prompt user",
     .chdir = "D chdir", .is_ordered = true},
    {"env", sh_check_wrapper, "a u C argv0 unset chdir", .chdir = "C chdir",
     .code = "S split-string", .is_ordered = true},
    {"nice ionice", sh_check_wrapper, "c n adjustment class classdata", .is_ordered = true},
    {"stdbuf", sh_check_wrapper, "e i o error input output", .is_ordered = true},
    {"time", sh_check_wrapper, "f format", "o output", .is_ordered = true},
    {"watch", sh_check_wrapper, "n q equexit interval", .is_ordered = true},
    {"timeout", sh_check_wrapper, "k s kill-after signal", .skipped = 1, .is_ordered = true},
    {"flock", sh_check_flock, "E w conflict-exit-code timeout wait", .skipped = 1,
     .is_ordered = true},
    {"taskset", sh_check_wrapper, .skipped = 1, .is_ordered = true},
    {"su", sh_check_wrapper, "g G s w group shell supp-group", .code = "c command", .skipped = 1},
    {"xargs", sh_check_xargs,
     "a d E I L n P s arg-file delimiter max-args max-chars max-procs process-slot-var",
     .attached = "e i l", .is_ordered = true},
    {"find", sh_check_find, .is_ordered = true},

    /* Files. */
    {"rm rmdir unlink", sh_check_remover, .is_silent = true},
    {"shred", sh_check_remover, "n s iterations random-source size"},
    {"mv", sh_check_move, "S suffix", "t target-directory"},
    {"cp ln link", sh_check_copy, "S no-preserve sparse suffix", "t target-directory"},
    {"install", sh_check_install, "g m o S group mode owner strip-program suffix",
     "t target-directory"},
    {"dos2unix mac2unix fromdos", sh_check_converter, "c convmode"},
    {"tee", sh_check_writer},
    {"touch", sh_check_writer, "d r t date reference time", .is_silent = true},
    {"mkdir", sh_check_mkdir, "m mode", .is_silent = true},
    {"mkfifo mknod", sh_check_writer, "m mode", .is_silent = true},
    {"truncate", sh_check_writer, "r s reference size"},
    {"fallocate", sh_check_writer, "l o length offset"},
    {"mkfs", sh_check_writer, "b d E L O t U type"},
    {"mkswap", sh_check_writer, "L p U label pagesize uuid"},
    {"wipefs", sh_check_wipefs, "o O t offset output types"},
    {"chmod chown chgrp", sh_check_chmod, "from reference"},
    {"sed", sh_check_sed, "e f l expression file line-length"},
    {"dd", sh_check_dd},
    {"tar", sh_check_tar, tar_valued},
    {"zip", sh_check_zip, "b i n P t x Z exclude include password temp-path", "O out output-file"},
    {"unzip", .valued = "P", .outputs = "d"},
    {"gzip gunzip bzip2 bunzip2 xz unxz", sh_check_compressor,
     "C F M S T check format memlimit suffix threads"},
    {"mktemp", sh_check_mktemp, "p suffix"},
    {"sort shuf", .valued = "k S t T", .outputs = "o output"},
    {"iconv pandoc", .valued = "f M t V", .outputs = "o output"},
    {"cc c++ gcc g++ clang clang++", .valued = "D f I i L l m p U W", .outputs = "o"},

    /* The network. */
    {"curl", sh_check_curl, curl_valued,
     "c D o cookie-jar dump-header etag-save output output-dir stderr trace trace-ascii"},
    {"wget", sh_check_wget, wget_valued,
     "a o O P append-output directory-prefix output-document output-file save-cookies"},
    {"git", sh_check_git,
     "b c C j o branch config deepen depth filter git-dir jobs origin push-option reference "
     "reference-if-able separate-git-dir server-option shallow-exclude shallow-since template "
     "upload-pack work-tree"},
    {"ssh", sh_check_ssh, "b B c D e E F i I J l L m o O p P Q R S w W", .is_ordered = true},
    {"sftp", sh_check_connection, "b B c D F i J l o P R s S X", .is_ordered = true},
    {"telnet", sh_check_connection, "b e k l n S X escape realm trace user"},
    {"ftp", sh_check_connection, "N o P q r s T x"},
    {"ping ping6", sh_check_connection, "c e F i I l m M N p Q s S t T w W"},
    {"traceroute", sh_check_connection, "f g i l m M N O p P q s t w z"},
    {"dig", sh_check_dig, "b c f k p t y"},
    {"nslookup", sh_check_nslookup},
    {"whois", sh_check_whois, "g h i p q s t T v host port"},
    {"nc ncat netcat", sh_check_netcat,
     "c e g G i I m M o O p P q s T V w W x X allow delay deny exec idle-timeout output proxy "
     "proxy-auth proxy-type sh-exec source source-port ssl-cert ssl-key ssl-servername "
     "ssl-trustfile wait"},
    {"socat", sh_check_socat},
    {"openssl", sh_check_openssl},
    {"scp", sh_check_remote_copy, "c D F i J l o P S X"},
    {"rsync", sh_check_remote_copy, rsync_valued},
};

const struct sh_program *sh_find_program(const char *name)
{
    static const char *const families[] = {"python3.", "python2.", "mkfs."};
    struct bytes word = bytes_of(name);
    for (size_t i = 0; i < LEN(families); i++)
        if (starts_with(name, families[i]))
            word.len = bytes_of(families[i]).len - 1;
    for (size_t i = 0; i < LEN(programs); i++)
        if (is_listed(programs[i].names, word))
            return &programs[i];
    return NULL;
}
