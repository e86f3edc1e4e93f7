#include "lint/shell/programs.h"

#include "base/text.h"

static const char curl_valued[] =
    "A b C d e E F H K m P Q r t T u U w x X y Y z abstract-unix-socket aws-sigv4 cacert capath "
    "cert cert-type ciphers config connect-timeout connect-to continue-at cookie data data-ascii "
    "data-binary data-raw data-urlencode dns-servers etag-compare expect100-timeout form "
    "form-string header interface json keepalive-time key key-type limit-rate mail-from mail-rcpt "
    "max-filesize max-redirs max-time netrc-file noproxy oauth2-bearer parallel-max pass "
    "pinnedpubkey proto proto-default proto-redir proxy proxy-header proxy-user quote range rate "
    "referer request request-target resolve retry retry-delay retry-max-time socks5 "
    "socks5-hostname speed-limit speed-time time-cond tls-max unix-socket upload-file url "
    "url-query user user-agent variable write-out";

static const char wget_valued[] =
    "A B D e i I l Q R t T U w X accept base body-data body-file ca-certificate certificate "
    "connect-timeout domains execute header input-file level limit-rate load-cookies method "
    "password post-data post-file private-key read-timeout referer reject timeout tries user "
    "user-agent wait waitretry";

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
    {"node nodejs", sh_check_interpreter, "r require import input-type", .code = "e p eval print",
     .is_ordered = true},
    {"perl ruby", sh_check_perl, "I M r", .code = "e E", .is_ordered = true},
    {"php", sh_check_interpreter, "d", .code = "r R", .is_ordered = true},
    {"lua Rscript", sh_check_interpreter, "l", .code = "e", .is_ordered = true},

    /* Commands that run another. */
    {"command", sh_check_command, .is_ordered = true},
    {"builtin nohup setsid busybox", sh_check_wrapper, .is_ordered = true},
    {"exec", sh_check_exec, "a", .is_ordered = true},
    {"sudo doas", sh_check_wrapper, "C D g h p R T u U group user", .is_ordered = true},
    {"env", sh_check_wrapper, "u C unset chdir", .code = "S split-string", .is_ordered = true},
    {"nice ionice", sh_check_wrapper, "c n adjustment class", .is_ordered = true},
    {"stdbuf", sh_check_wrapper, "e i o", .is_ordered = true},
    {"time", sh_check_wrapper, "f format", "o output", .is_ordered = true},
    {"watch", sh_check_wrapper, "n interval", .is_ordered = true},
    {"timeout", sh_check_wrapper, "k s kill-after signal", .skipped = 1, .is_ordered = true},
    {"flock", sh_check_flock, "E w timeout", .skipped = 1, .is_ordered = true},
    {"taskset", sh_check_wrapper, .skipped = 1, .is_ordered = true},
    {"su", sh_check_wrapper, "g s", .code = "c command", .skipped = 1},
    {"xargs", sh_check_xargs, "a d E I L n P s arg-file delimiter max-args max-procs",
     .is_ordered = true},
    {"find", sh_check_find, .is_ordered = true},

    /* Files. */
    {"rm rmdir unlink", sh_check_remover, .is_silent = true},
    {"shred", sh_check_remover, "n s iterations size"},
    {"mv", sh_check_move, "S suffix", "t target-directory"},
    {"cp ln link", sh_check_copy, "S suffix", "t target-directory"},
    {"install", sh_check_install, "g m o S group mode owner", "t target-directory"},
    {"dos2unix mac2unix fromdos", sh_check_converter, "c convmode"},
    {"tee", sh_check_writer},
    {"touch", sh_check_writer, "d r t date reference", .is_silent = true},
    {"mkdir mkfifo mknod", sh_check_writer, "m mode", .is_silent = true},
    {"truncate fallocate", sh_check_writer, "l o r s length reference size"},
    {"mkfs mkswap wipefs", sh_check_writer, "b L t type"},
    {"chmod chown chgrp", sh_check_chmod, "reference"},
    {"sed", sh_check_sed, "e f l expression file"},
    {"dd", sh_check_dd},
    {"tar", sh_check_tar, "b C f I T X directory exclude file files-from transform"},
    {"zip", sh_check_zip, "b n P t x"},
    {"unzip", .valued = "P", .outputs = "d"},
    {"gzip gunzip bzip2 bunzip2 xz unxz", sh_check_compressor, "S T suffix threads"},
    {"mktemp", sh_check_mktemp, "p suffix"},
    {"sort shuf iconv pandoc", .valued = "k S t T", .outputs = "o output"},
    {"cc c++ gcc g++ clang clang++", .valued = "D f I i L l m p U W", .outputs = "o"},

    /* The network. */
    {"curl", sh_check_curl, curl_valued,
     "c D o cookie-jar dump-header etag-save output output-dir stderr trace trace-ascii"},
    {"wget", sh_check_wget, wget_valued,
     "a o O P append-output directory-prefix output-document output-file save-cookies"},
    {"git", sh_check_git, "b c C j o branch config depth filter jobs origin reference"},
    {"ssh sftp", sh_check_connection, "b B c D e E F i J l L m o O p P Q R S w W",
     .is_ordered = true},
    {"telnet ftp", sh_check_connection, "b e l"},
    {"ping ping6 traceroute", sh_check_connection, "c i I l m M p q Q s t w W"},
    {"dig nslookup whois", sh_check_connection, "b c f h p t"},
    {"nc ncat netcat", sh_check_netcat, "c e i I O p q s T w W x X exec sh-exec wait"},
    {"socat", sh_check_socat},
    {"openssl", sh_check_openssl},
    {"scp", sh_check_remote_copy, "c F i J l o P S"},
    {"rsync", sh_check_remote_copy,
     "B e f T chmod chown exclude exclude-from files-from filter include include-from link-dest "
     "rsh"},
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
