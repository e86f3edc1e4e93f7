set -euo pipefail
echo "${USER:+user} ${LOGNAME:+logname} ${HOME:+home} ${SHELL:+shell} $TERM"
lscpu | grep -E '^(Architecture|Model name|Vendor ID)' | tr -s ' '
grep '^ID=' /etc/os-release
cat /etc/debian_version
date -d @0
for probe in whoami id hostname nproc free uptime 'df .' 'ps aux' locale 'getent passwd root'; do
    $probe >/dev/null && echo "$probe works"
done
