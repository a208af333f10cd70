# shellcheck shell=bash
# Short commands for Slurm, in bash or zsh.

# An alias would win over these, and an old `sc` may cancel without asking.
unalias gpu_node wsq wn sc scexcept 2> /dev/null || true

# A shell on a GPU node, for three hours. Further options go to salloc.
# With `any` for TYPE or MEM it names none, for a site that chooses those itself.
function gpu_node {
  if [[ $# -lt 4 || ! $2 =~ ^[1-9][0-9]*$ || ! $3 =~ ^[1-9][0-9]*$ || ! $4 =~ ^([0-9]+[MGT]|any)$ ]]; then
    echo "Usage: gpu_node TYPE GPUS CPUS MEM [OPTION ...], with a unit in MEM, as in 32G" >&2
    return 2
  fi
  local gpus="${1}:${2}" memory=(--mem="$4")
  if [[ $1 == any ]]; then gpus=$2; fi
  if [[ $4 == any ]]; then memory=(); fi
  salloc --time=03:00:00 --nodes=1 "${GPU_NODE_OPTION:---gres=gpu:}$gpus" \
    --cpus-per-task="$3" "${memory[@]}" "${@:5}"
}

# Your jobs. If the site has an sq, or you do, that one stays.
if ! command -v sq > /dev/null; then
  function sq { squeue --me --format='%.12i %.20j %.10T %.11L %.5D %R' "$@"; }
fi

# Watch your jobs. Once a minute, since one scheduler answers everybody.
function wsq { watch -n 60 squeue --me; }

# Watch this node's GPUs.
function wn {
  if ! command -v nvidia-smi > /dev/null; then
    echo "wn: there is no nvidia-smi here. Run it on a GPU node." >&2
    return 1
  fi
  watch -n 2 nvidia-smi
}

# Cancel all your jobs, after asking.
function sc {
  if [[ $# -gt 0 ]]; then
    echo "sc cancels all your jobs, and takes no id. For one job, use scancel ID." >&2
    return 2
  fi
  _cancel_all_but
}

# Cancel all your jobs but those named, after asking. An array's id keeps all its tasks.
function scexcept {
  if [[ $# -eq 0 ]]; then
    echo "Usage: scexcept ID [ID ...]" >&2
    return 2
  fi
  _cancel_all_but "$@"
}

function _cancel_all_but {
  local mine doomed id answer
  mine=$(squeue --me --array --noheader --sort=i --format='%i %T %j') || return
  doomed=$mine
  for id in "$@"; do
    if [[ -z $id || $id == *[^0-9_]* ]] || ! grep -q "^${id}[ _+]" <<< "$mine"; then
      echo "You have no job '$id', so nothing was cancelled." >&2
      return 1
    fi
    doomed=$(grep -v "^${id}[ _+]" <<< "$doomed" || true)
  done
  if [[ -z $doomed ]]; then
    echo "There is nothing to cancel."
    return 0
  fi
  printf '%s\nCancel these jobs? [y/N] ' "$doomed"
  read -r answer
  case $answer in
    # Only those listed: a job that was submitted since then is safe.
    y | Y | yes) cut -d ' ' -f 1 <<< "$doomed" | xargs scancel ;;
    *) echo "Nothing was cancelled." ;;
  esac
}
