"""What differs between two versions of the rules, in words."""

import msgspec

from detectors.traffic.rules import Rules


def describe_changes(old: Rules, new: Rules) -> list[str]:
    """A sentence for each difference that an engineer would want to know of; none if there is no such one."""
    changes = []
    before, after = _contents(old), _contents(new)
    for what in before:
        if added := [name for name in after[what] if name not in before[what]]:
            changes.append(f"New {what}: {'; '.join(added)}.")
        if removed := [name for name in before[what] if name not in after[what]]:
            changes.append(f"No longer among the {what}: {'; '.join(removed)}.")
    if old.signal and new.signal and abs(new.signal.cycle_seconds / old.signal.cycle_seconds - 1) > 0.1:
        changes.append(
            f"The cycle is {new.signal.cycle_seconds:.0f} s; it was {old.signal.cycle_seconds:.0f} s."
        )
    if old.basis.provisional != new.basis.provisional:
        standing = "provisional" if new.basis.provisional else "settled"
        changes.append(f"The rules are now {standing}: they rest on {new.basis.vehicles:,} vehicles.")
    corrections = msgspec.structs.asdict(old.site)
    if edited := [name for name, value in corrections.items() if getattr(new.site, name) != value]:
        changes.append(f"Site settings changed: {', '.join(edited)}.")
    return changes


def _contents(rules: Rules) -> dict[str, list[str]]:
    return {
        "arms": [arm.name for arm in rules.arms],
        "lanes": [lane.name for lane in rules.lanes],
        "usual routes": [route.name for route in rules.routes],
        "signal phases": [", ".join(phase.movements) for phase in rules.signal.phases]
        if rules.signal
        else [],
        "usual behaviours": [
            f"{kind} in {zone}" for zone, kinds in rules.usual_atoms.items() for kind in kinds
        ],
        "kinds too common to judge": rules.unjudged,
    }
