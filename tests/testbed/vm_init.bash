#!/bin/bash
# Process 1 of vm.sh's machine. It runs the commands that arrive on the second serial line.
export PATH=/usr/bin

# pivot_root does not work from the file system that the kernel unpacks an initramfs into.
if [[ ! -e /switched ]]; then
    mkdir /switched
    mount -t tmpfs -o mode=755 root /switched
    cp -a /bin /dev /etc /init /lib /lib64 /library.bash /proc /sys /tmp /usr /switched
    touch /switched/switched
    exec switch_root /switched /init
fi

mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 -o nsdelegate,memory_recursiveprot cgroup /sys/fs/cgroup # as systemd does
mount --make-rshared /
ln -s /proc/self/fd /dev/fd
chmod 1777 /tmp
dmesg -n 1 # each OOM report would take long to print

# shellcheck source=/dev/null
source /library.bash

exec 3<>/dev/ttyS1
stty raw -echo <&3
printf '%s\0' ready 0 '' '' >&3

# bash would change the settings of a terminal that it reads, and cat would splice and stall.
dd bs=4096 <&3 | while read -r -d '' id && read -r -d '' command && IFS= read -r -d '' input; do
    printf %s "$input" >/stdin
    (eval "$command") </stdin >/stdout 2>/stderr 3>&-
    status=$?
    IFS= read -r -d '' stdout </stdout
    IFS= read -r -d '' stderr </stderr
    printf '%s\0' "$id" "$status" "$stdout" "$stderr" >&3
done &

trap 'exec /usr/lib/systemd/systemd --log-target=kmsg --show-status=no 3>&-' USR1
wait
