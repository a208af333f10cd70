#!/bin/sh
# The last steps of the image that are the same for every cluster.
set -eu

install -d -o mysql /run/mysqld
mariadbd --user=mysql &
timeout 60 sh -c 'until mariadb-admin --silent ping; do sleep 0.2; done'
mariadb --execute "
    CREATE DATABASE slurm_acct_db;
    CREATE USER slurm@localhost IDENTIFIED VIA unix_socket;
    GRANT ALL ON slurm_acct_db.* TO slurm@localhost;"
mariadb-admin shutdown
wait

# slurmdbd takes seconds to create its tables, so let it do that once, here.
install -d -o munge /run/munge
setpriv --reuid munge --regid munge --clear-groups munged --force
mariadbd --user=mysql &
timeout 60 sh -c 'until mariadb-admin --silent ping; do sleep 0.2; done'
install -o slurm -m 600 /dev/stdin /etc/slurm/slurmdbd.conf <<CONF
DbdHost=localhost
SlurmUser=slurm
StorageType=accounting_storage/mysql
StorageUser=slurm
PidFile=/tmp/slurmdbd.pid
CONF
printf '%s\n' ClusterName=lab SlurmctldHost=localhost SlurmUser=slurm \
    AccountingStorageType=accounting_storage/slurmdbd > /etc/slurm/slurm.conf
setpriv --reuid slurm --regid slurm --clear-groups slurmdbd -D &
slurmdbd=$!
timeout 120 sh -c 'until sacctmgr -n show cluster 2> /dev/null; do sleep 0.5; done'
kill "$slurmdbd"
wait "$slurmdbd" || true
munged --stop
mariadb-admin shutdown
wait
rm -f /etc/slurm/slurm.conf /tmp/slurmdbd.pid

# Lmod starts Lua to add to a path, three times at each login and once in each script.
# shellcheck disable=SC2016
sed -i --follow-symlinks -E \
    -e 's/export (FPATH|MANPATH)=\$\(.*addto .*/:/' \
    -e 's/\$\(.*addto --append MODULEPATH \$dir\)/${MODULEPATH:+$MODULEPATH:}$dir/' \
    /etc/profile.d/lmod.sh /usr/share/lmod/lmod/init/bash

cat >> /etc/bash.bashrc <<'RC'
for rc in /lab/bashrc.d/*.sh; do [ -r "$rc" ] && . "$rc"; done; unset rc
RC
