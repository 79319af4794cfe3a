# shellcheck shell=bash disable=SC2154 # node/main sets the variables.
# The mounts that let a kubelet run without changing the machine. All are in the node's own namespace.

# A plain remount would change the file system itself, which the machine shares.
read_only() { mount -o remount,bind,ro "$1"; }

# The kubelet insists on these settings of the kernel, so it is shown files that have them.
cover_sysctls() {
  local setting file
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  read_only /proc/sys
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
}

# The kubelet may read cgroups, but creates none.
mount_sys() {
  local cgroups controllers
  cgroups=$(stat --file-system --format %T /sys/fs/cgroup)
  mount -t sysfs -o ro sysfs /sys
  if [[ $cgroups == cgroup2fs ]]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    read_only /sys/fs/cgroup
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [[ -n $controllers && $controllers != name=* ]] || continue
    mount --mkdir -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/$controllers"
    read_only "/sys/fs/cgroup/$controllers"
  done </proc/self/cgroup
}

# The example's pods request more CPUs than a small machine has.
show_sixteen_cpus() {
  local cpus=/sys/devices/system/cpu cpu
  [[ ! -d /sys/devices/system/node ]] || mount -t tmpfs tmpfs /sys/devices/system/node
  mount -t tmpfs tmpfs $cpus
  for cpu in {0..15}; do
    mkdir -p "$cpus/cpu$cpu/topology"
    echo "$cpu" >"$cpus/cpu$cpu/topology/core_id"
    echo 0 >"$cpus/cpu$cpu/topology/physical_package_id"
  done
  echo 0-15 | tee $cpus/{online,possible,present} >/dev/null
}

mount_own_folders() {
  mkdir -p "$home"/{etc,etc-work,var/lib,var/log}
  mount --bind "$home" "$home"
  mount -t overlay -o "lowerdir=/etc,upperdir=$home/etc,workdir=$home/etc-work" overlay /etc
  mount -t tmpfs tmpfs /run
  mount --bind "$home/var/lib" /var/lib
  mount --bind "$home/var/log" /var/log
  [[ ! -e /dev/kmsg ]] || mount --bind /dev/null /dev/kmsg
  read_only /
}

isolate() {
  hostname "$name"
  echo 1 | tee /proc/sys/net/ipv4/ip_forward /proc/sys/net/bridge/bridge-nf-call-iptables >/dev/null
  cover_sysctls
  mount_sys
  show_sixteen_cpus
  mount_own_folders
  # They may be links to somewhere else.
  rm -f /etc/{resolv.conf,hosts,machine-id}
  echo "nameserver $address" >/etc/resolv.conf
  printf '127.0.0.1 localhost\n%s %s\n' "$address" "$name" >/etc/hosts
  openssl rand -hex 16 >/etc/machine-id
  # The namespace began as a private one, so this shares nothing with the machine.
  mount --make-rshared /
}
