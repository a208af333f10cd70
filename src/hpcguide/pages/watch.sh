# shellcheck shell=bash
# What counts as a failure, in the lab and in a live run. Every bash that a page starts sources
# this file, scripts through BASH_ENV. It changes no exit status, and appends to $HPCGUIDE_NOTES
# the lines that notes.py reads. What these traps cannot see, printed_errors.py looks for.

# Lmod sets BASH_ENV too, to define `module` in scripts. So keep its file, and source it below.
__watch_scripts() {
    [[ ${BASH_ENV:-} == "$__watcher" ]] || export __EARLIER_BASH_ENV=${BASH_ENV:-}
    export BASH_ENV=$__watcher
}

__note() {
    printf '%s %s %s %s %s\n' "$__job" "$HOSTNAME:$$" "$1" "$2" "${3//$'\n'/ }" >> "$HPCGUIDE_NOTES"
}

# 141 is SIGPIPE: `head` ending a pipeline early is no failure of what feeds it.
__note_status() { (($1 == 0 || $1 == 141)) || __note "${3:-failed}" "$1" "$2"; }

# False inside the site's own software, whose inner failures are not the page's.
__is_the_pages() {
    local IFS=' '
    case " ${FUNCNAME[*]:2} " in
        *" module "* | *" conda "* | *" starship_"* | *" __"*) return 1 ;;
        *" srun "* | *" sbatch "* | *" pbsdsh "*) return 1 ;; # A live run's wrappers.
    esac
    local file=${BASH_SOURCE[2]:-}
    [[ $file != "$__watcher" && (! -e $file || -O $file) ]]
}

__on_error() { if __is_the_pages; then __note_status "$1" "$__command"; fi; }

# Takes the last pipeline's statuses, then $_, which bash sets to a call's last argument.
__before_command() {
    # The ERR trap is off before && and in what a tested command calls, and sees only the last part
    # of a pipeline. Bash keeps the statuses until a pipeline ends, so equal ones may be old.
    local IFS=, kind=ended
    local statuses="${*:1:$#-1}"
    [[ $statuses != "$__statuses" ]] || kind=ended-again
    __statuses=$statuses
    if [[ -n $__was_the_pages && $statuses == *[1-9]* ]]; then
        [[ ! -o pipefail ]] || statuses=${statuses##*,}
        IFS=$'\t'
        __note "$kind" "$statuses" "$__parents$IFS${__recent[*]:0:$#-1}"
    fi
    if [[ $__pid != "$BASHPID" ]]; then
        __pid=$BASHPID __background=() __newest=${!:-} __parents=${__recent[0]}
        trap '{ __at_exit "$?"; } 2> /dev/null' EXIT
    elif [[ ${!:-} != "$__newest" ]]; then
        __newest=$!
        [[ $__command == *[\<\>]\(* ]] || __background[$!]=${__command/#__*/...}
    fi
    __was_the_pages=
    __is_the_pages || { __foreign=$BASH_COMMAND && return; }
    __was_the_pages=yes
    # In the traps after a call, bash still names the last command inside it.
    [[ $BASH_COMMAND == "${__foreign:-}" ]] || __command=$BASH_COMMAND
    __recent=("${__command//$'\t'/ }" "${__recent[@]:0:8}")
    case $__command in
        "cat >"*) ;; # It writes a file, whose text is part of the command and may name a program.
        *.py* | *" -m "*) __note python 0 "$__command" ;;
    esac
    local file=${BASH_SOURCE[1]:-}
    if [[ -f $file && $__files != *"<$file>"* ]]; then
        __files+="<$file>"
        __note script 0 "$(command -p cksum < "$file") $file"
    fi
}

# Note how background commands ended. Without `all`, pass over those that are still running.
__collect_background() {
    local pid status said
    for pid in ${__background[@]+"${!__background[@]}"}; do
        [[ ${1:-} == all ]] || ! kill -0 "$pid" 2> /dev/null || continue
        status=0 said=$(command -p mktemp 2> /dev/null || echo /dev/null)
        builtin wait "$pid" 2> "$said" || status=$?
        # Bash forgets the early parts of a pipeline once it has ended, and then complains.
        [[ $status != 127 || ! -s $said ]] || status=0
        [[ ! -f $said ]] || command -p rm "$said"
        # A signal that the script traps ends the wait, and not the command.
        if ((status > 128)) && kill -0 "$pid" 2> /dev/null; then return "$status"; fi
        # 143 is the TERM of the page's own `kill`.
        ((status == 143)) || __note_status "$status" "${__background[pid]} &"
        unset "__background[$pid]"
    done
}

# With no argument, bash's own succeeds whatever the commands did, and forgets their statuses.
wait() {
    local pid
    (($#)) || __collect_background all || return
    for pid; do [[ $pid == *[^0-9]* ]] || unset "__background[$pid]"; done
    builtin wait "$@"
}

__at_exit() {
    __collect_background
    [[ $BASHPID != "$$" || $- == *i* ]] || __note_status "$1" "$0" exited
}

__watcher=${BASH_SOURCE[0]} __job=${SLURM_ARRAY_JOB_ID:-${SLURM_JOB_ID:-0}}
[[ ${PBS_ENVIRONMENT:-} != PBS_BATCH ]] || __job=${PBS_JOBID%%[!0-9]*}
# In a shell that has joined a batch job, the commands are the typed block's and not that job's.
[[ -z ${SLURM_PTY_PORT:-} || ! -t 0 ]] || __job=0
__pid='' __parents='' __statuses='' __command='' __was_the_pages='' __files='' __background=() __recent=('')
# shellcheck source=/dev/null
[[ $- == *i* || ! -r ${__EARLIER_BASH_ENV:-} ]] || . "$__EARLIER_BASH_ENV"
# An interactive shell does this at its prompt, once the login profile has set Lmod's file.
[[ $- == *i* ]] || __watch_scripts
set -o errtrace -o functrace
# Standard error is closed off to keep the traps out of a script's `set -x`.
trap '{ __on_error "$?" "$_"; } 2> /dev/null' ERR
trap '{ : "$_"; } 2> /dev/null' RETURN # Runs the DEBUG trap, for a pipeline that ends a function.
trap '{ __before_command "${PIPESTATUS[@]}" "$_"; } 2> /dev/null' DEBUG
