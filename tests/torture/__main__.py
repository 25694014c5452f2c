"""`make torture`: a storm in which the checker must find nothing, then one for each safeguard that it must miss."""

import argparse
import json
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

from torture import checker
from torture.storm import Storm

# Two writers without the lock pick one id, and the table's key then refuses the second.
SAFEGUARDS = {
    "store lock": ("refused", Storm.kill_daemon),
    "receipts": ("doubled", Storm.kill_at_a_commit),
    "commit before reply": ("lost", Storm.kill_at_a_commit),
}
PROOF_ROUNDS = 8


def weather_the_storm(directory, seed, seconds):
    storm = Storm(directory, seed)
    findings = checker.check(storm.history, storm.run(seconds))
    (directory / "history.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in storm.history))
    calls = checker.calls_of(storm.history).values()
    answers = [call.answer for call in calls if call.answer]
    _show("blows", storm.blows)
    _show("acknowledged", Counter(call.sent["operation"] for call in calls if call.is_acknowledged))
    _show("answers", Counter(answer["error"] or answer["mode"] for answer in answers))
    _show("also checked", Counter(each["kind"] for each in storm.history if each["kind"] in ("event", "gap", "hook")))
    for kind, many in Counter(kind for kind, _ in findings).items():
        for detail in [detail for each, detail in findings if each == kind][:5]:
            print(f"FAILED, {kind} ({many} in all): {detail}")
    return not findings


def notices_the_lack_of(safeguard, directory, seed):
    expected, blow = SAFEGUARDS[safeguard]
    for round in range(PROOF_ROUNDS):
        storm = Storm(directory / f"{safeguard} {round}", seed + round, safeguard, {"broadcaster": 3})
        found = {kind for kind, _ in checker.check(storm.history, storm.run(1.5, [blow]))}
        if expected in found:
            print(f"without {safeguard}, the checker reports: {', '.join(sorted(found))}")
            return True
    print(f"FAILED: without {safeguard}, the checker did not report {expected!r}")
    return False


def _show(title, tally):
    print(f"{title}: {', '.join(f'{many} {name}' for name, many in sorted(tally.items()))}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="torture", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--seconds", type=float, default=120, help="how long the blows fall")
    parser.add_argument("--no-proofs", action="store_true", help="skip the storms that lack a safeguard")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the actors are ended.
    print(f"torture: SEED={options.seed} SECONDS={options.seconds:g}", flush=True)
    directory = Path(tempfile.mkdtemp(prefix="sulcus-torture-"))
    passed = [weather_the_storm(directory, options.seed, options.seconds)]
    passed += [notices_the_lack_of(each, directory, options.seed) for each in SAFEGUARDS if not options.no_proofs]
    if not all(passed):
        sys.exit(f"The history and the store are kept in {directory}.")
    shutil.rmtree(directory)
    print("torture: passed")


main()
