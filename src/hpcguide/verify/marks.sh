# shellcheck shell=bash
# Sourced by every interactive bash that the runner meets. Before each prompt it prints a mark,
# which terminals do not show: how the last statement went, and in which shell.

__hpcguide_mark() {
    local status=$? mark
    __watch_scripts
    # All that the next statement starts inherits this, also what it leaves in the background.
    export HPCGUIDE_PROMPT=$RANDOM$RANDOM$RANDOM
    printf -v mark '\e]7777;%s;%s;%s;%s;%s;%s\a' "$status" "$HOSTNAME" "$$" "$HPCGUIDE_PROMPT" \
        "${APPTAINER_CONTAINER:-}${ENROOT_PID:-}" "$PWD"
    if [[ $TERM == tmux* ]]; then
        # tmux hands on only what is wrapped for it, so readline's "reading" goes in too.
        printf '\ePtmux;\e%s\e\e[?2004h\e\x5c' "$mark"
    else
        printf %s "$mark"
    fi
}

# A job's shell inherits $TMUX on a node where that server is not.
if [[ -S ${TMUX%%,*} ]]; then
    # The Enter draws a new prompt, and so a mark, for a runner that has just attached.
    tmux set-option -p allow-passthrough all \; set-hook client-attached 'send-keys Enter'
fi

# A high slot survives programs that set PROMPT_COMMAND as a plain string.
PROMPT_COMMAND[99]=__hpcguide_mark
