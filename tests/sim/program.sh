#!/usr/bin/env bash
# ordio-sim, as its user sees it.
set -euo pipefail
program=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# repeats COMMAND...: with a trace too, and another seed does not.
repeats() {
    "$program" "$@" --json --seed 5 >first
    "$program" "$@" --json --seed 5 | cmp - first
    [[ $("$program" "$@" --json --seed 5 --trace trace.json | jq .digest) == "$(jq .digest first)" ]]
    jq -e '.traceEvents | length > 100' trace.json
    jq -e '.digest | test("^[0-9a-f]{16}$")' first
    [[ $("$program" "$@" --json --seed 6 | jq .digest) != "$(jq .digest first)" ]]
}

repeats stress --seconds 0.2
jq -e '.violations == 0 and .operations > 0 and .scene_operations > 0' first
repeats fleet --devices 50 --seconds 60 --fault 'disconnect,p=1%'
jq -e '.seconds == 60 and .io_completed > 0 and .faults_injected > 0 and .wrong == 0' first

"$program" stress --seeds 1-2 --seconds 0.2 --backend epoll | grep -F 'held for 2 seeds'

# On the kernel this would take the checker's whole patience.
if "$program" stress --seconds 0.2 --mischief oversleep >overslept 2>&1; then
    exit 1
fi
grep 'Violation of wake-ups: .* waited until its time was up' overslept

# A sweep stops at its first failure, and the command that it prints tells the same story.
if "$program" stress --seeds 4-9 --seconds 0.2 --mischief reorder --trace failed.json >swept 2>&1; then
    exit 1
fi
cat swept
jq -e '.traceEvents | length > 0' failed.json
read -ra replay < <(grep -oP 'ordio-sim \Kstress .*' swept)
[[ ${replay[*]} == *'--seed 4'* && ${replay[*]} != *--seeds* ]]
if "$program" "${replay[@]}" >replayed 2>&1; then
    exit 1
fi
grep -F ' ms  submitted' swept
diff <(grep -F ' ms  ' swept) <(grep -F ' ms  ' replayed)
