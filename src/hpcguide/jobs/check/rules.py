"""Every rule and its severity. docs/reference/check.md explains them, in this order."""

from typing import Literal

# An error will be refused. A warning may be accepted, and then not do what it seems to.
Severity = Literal["error", "warning"]

RULES: dict[str, Severity] = {
    # The file
    "unreadable-file": "error",
    "missing-shebang": "error",
    "byte-order-mark": "error",
    "dos-line-endings": "error",
    "mac-line-endings": "warning",
    "bad-interpreter": "warning",
    "typographic-character": "error",
    "misread-character": "warning",
    # Which lines count
    "late-directive": "warning",
    "indented-directive": "warning",
    "misspelt-directive": "warning",
    "old-marker": "warning",
    "foreign-directive": "warning",
    "unmatched-quote": "error",
    "stray-word": "error",
    "lost-text": "warning",
    # Options
    "misspelt-option": "error",
    "ambiguous-option": "error",
    "unavailable-option": "error",
    "unknown-option": "warning",
    "missing-value": "error",
    "swallowed-directive": "warning",
    "invalid-value": "error",
    "conflicting-options": "error",
    "missing-option": "warning",
    # Accepted, and misread
    "unexpanded-variable": "warning",
    "ambiguous-time": "warning",
    "misread-value": "warning",
    "repeated-option": "warning",
    "contradicting-options": "warning",
    "no-effect": "warning",
    "environment-override": "warning",
    "log-name": "warning",
    "log-folder": "warning",
    # Launching
    "launcher-per-task": "warning",
    "launcher-without-srun": "warning",
    "launcher-layout": "warning",
    "early-expansion": "warning",
    "rendezvous": "warning",
    "cpus-not-inherited": "warning",
    "bound-gpus": "warning",
    "unshared-gpus": "warning",
    "signal-not-delivered": "warning",
    "old-launcher": "warning",
    "lightning-layout": "warning",
    "idle-nodes": "warning",
    "step-refused": "warning",
    "dropped-environment": "warning",
    # Commands
    "broken-continuation": "warning",
    "conda-not-loaded": "warning",
    "script-folder": "warning",
    "background-without-wait": "warning",
    "container-without-gpu": "warning",
    "no-gpu-requested": "warning",
    # Variables
    "misspelt-variable": "warning",
    "stale-variable": "warning",
    "variable-value": "warning",
    "unset-variable": "warning",
    "unexported-variable": "warning",
    "late-export": "warning",
    "gpu-list": "warning",
    "compressed-list": "warning",
    # A cluster's rules
    "time-required": "warning",
    "time-limit": "error",
    "time-too-short": "error",
    "unknown-account": "error",
    "unknown-partition": "error",
    "unknown-qos": "error",
    "unknown-gpu-type": "error",
    "unknown-node": "error",
    "unknown-feature": "error",
    "unknown-resource": "error",
    "gpu-required": "warning",
    "gpu-type-required": "error",
    "gpu-option": "warning",
    "part-of-a-node": "error",
    "gpu-limit": "error",
    "cpu-limit": "error",
    "memory-limit": "error",
    "node-limit": "error",
    "job-limit": "error",
    "fixed-memory": "warning",
    "submit-from-home": "error",
    "submit-from-job": "warning",
    "read-only-log": "error",
    "variable-in-log": "error",
    "never-starts": "warning",
    "unconfirmed-rule": "warning",
    "offline-download": "warning",
    "foreign-path": "warning",
    # PBS only
    "project-required": "warning",
    "unknown-queue": "error",
    "shared-node": "warning",
    "first-node-only": "warning",
    "starts-in-home": "warning",
    "slurm-command": "warning",
}

# A script with one of these is refused by itself, and accepted with the right command line.
LEFT_OUT = {"missing-option": "that", "time-required": "--time", "project-required": "-P"}
LEFT_OUT |= {"gpu-required": "--gpus-per-node"}
# The key of a profile that a limit comes from.
LIMIT_KEYS = {
    "time-limit": "max_time",
    "gpu-limit": "gpus",
    "cpu-limit": "cpus",
    "memory-limit": "memory",
}
