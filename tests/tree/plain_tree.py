"""The tree's rules once more, slowly: Python integers, objects, sorting, and a rescan every time.

It shares no code with the package, and takes vectors that are already canonical.
"""

from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations
from operator import mul, sub

ROOT, HOLDING = "__root__", "__unassigned_active__"


def distance(a, b):
    difference = list(map(sub, a, b))
    return sum(map(mul, difference, difference))


def triplet(members):
    sums = [sum(column) for column in zip(*(m.vector for m in members), strict=True)]
    return len(members), sums, sum(x * x for m in members for x in m.vector)


def centroid(members):
    n, sums = len(members), map(sum, zip(*(m.vector for m in members), strict=True))
    return [(2 * total + n) // (2 * n) for total in sums]


def weighted_radius(members):
    n, sums, squares = triplet(members)
    return squares - sum(x * x for x in sums) // n


def mean_square(members):
    return weighted_radius(members) // len(members)


def below(units):
    return [member for unit in units for member in unit.members]


@dataclass(eq=False)
class Member:
    id: object
    vector: list | None
    arrival: int
    parent: "Topic | None" = None
    locked: bool = False

    members = property(lambda self: [self])
    point = property(lambda self: self.vector)
    rank = property(lambda self: (self.vector, self.arrival))


@dataclass(eq=False)
class Topic:
    key: str
    units: list = field(default_factory=list)
    parent: "Topic | None" = None
    deferred: bool = False
    changes: int = 0
    cooldown_until: int = 0
    locked = False

    members = property(lambda self: below(self.units))
    point = property(lambda self: centroid(self.members))
    rank = property(lambda self: self.key)
    is_leaf = property(lambda self: not self.units or isinstance(self.units[0], Member))
    free_units = property(lambda self: [unit for unit in self.units if not unit.locked])
    has_locks = property(lambda self: any(unit.locked for unit in self.units))

    def walk(self):
        yield self
        for child in [] if self.is_leaf else self.units:
            yield from child.walk()


def move(units, topic):
    for unit in list(units):
        if unit.parent is not None:
            unit.parent.units.remove(unit)
        unit.parent = topic
        if topic is not None:
            topic.units.append(unit)


def by_nearness(units, point):
    return sorted(units, key=lambda unit: (distance(unit.point, point), unit.rank))


class PlainTree:
    def __init__(self, config):
        assert config.insert_beam == 1 and config.reassign_neighbours == 0
        self.config, self.nest = config, config.growth == "nest"
        self.root, self.holding = Topic(ROOT), Topic(HOLDING)
        self.by_id, self.jobs, self.kinds, self.now = {}, [], [], 0

    def placement(self):
        return {m.id: m.parent.key if m.parent else HOLDING for m in self.by_id.values()}

    def shape(self):
        return {topic.key: topic.parent and topic.parent.key for topic in self.root.walk()}

    # What users do

    def insert(self, id_, vector):
        self.now += 1
        member = self.by_id[id_] = Member(id_, vector, self.now)
        if vector is not None:
            self.relocate(member, self.route(vector))
        self.run_jobs()

    def set_vector(self, id_, vector):
        self.now += 1
        self.by_id[id_].vector = vector
        self.relocate(self.by_id[id_], self.holding)
        self.run_jobs()

    def remove(self, id_):
        self.now += 1
        self.relocate(self.by_id.pop(id_), None)
        self.run_jobs()

    def set_lock(self, id_, locked):
        self.now += 1
        member = self.by_id[id_]
        changed, member.locked = member.locked != locked, locked
        if changed and member.parent:
            self.review(member.parent, 1)
            self.collapse_root()
        self.run_jobs()

    def transfer(self, ids, key):
        for id_ in ids:
            self.now += 1
            topics = {topic.key: topic for topic in [self.holding, *self.root.walk()]}
            member, target = self.by_id[id_], topics.get(key, self.root)
            if member.parent not in (None, target):
                self.kinds.append("transfer")
                self.relocate(member, target)
        self.run_jobs()

    def maintain(self):
        self.run_jobs(everything=True)
        for key in [ROOT, HOLDING, *sorted(set(self.shape()) - {ROOT})]:
            for topic in [t for t in [self.holding, *self.root.walk()] if t.key == key]:
                self.review(topic)
                self.run_jobs(everything=True)

    # Routing

    def descend(self, vector, width):
        topics = [self.root]
        while not all(topic.is_leaf for topic in topics):
            opened = [unit for t in topics for unit in ([t] if t.is_leaf else t.units)]
            topics = by_nearness(opened, vector)[:width]
        return topics

    def route(self, vector):
        margin = Fraction(str(self.config.ambiguity_margin))
        if margin and len(two := self.descend(vector, 2)) == 2:
            best, second = (distance(leaf.point, vector) for leaf in two)
            if second <= best * (1 + margin) ** 2:
                return self.holding
        return self.descend(vector, 1)[0]

    def relocate(self, member, target):
        source = member.parent
        move([member], target)
        if target:
            self.review(target, 1)
        if source and source.parent and not source.units:
            self.kinds.append("drop")
            self.shrink(self.delete(source))
        elif source:
            self.review(source, 1)
        self.collapse_root()

    # Jobs

    def load(self, topic):
        return len(topic.free_units if topic is self.holding else topic.units) * topic.is_leaf

    def can_shed(self, leaf):
        return len(leaf.free_units) >= self.config.min_leaf_items

    def at_hard_limit(self, topic):
        return self.load(topic) >= self.config.split_deferred_hard_limit and self.can_shed(topic)

    def review(self, topic, changes=0):
        if not topic.is_leaf:
            due = self.config.rebalance
        elif self.load(topic) > self.config.max_leaf_items:
            topic.changes += changes
            due = not topic.deferred or topic.changes >= self.config.split_retry_items
        else:
            topic.deferred = False
            due = topic.parent and len(topic.units) < self.config.min_leaf_items
        if self.at_hard_limit(topic):
            self.unqueue(topic)
            self.jobs.insert(0, topic)
        elif due and topic not in self.jobs:
            self.jobs.append(topic)

    def unqueue(self, topic):
        self.jobs = [job for job in self.jobs if job is not topic]

    def run_jobs(self, everything=False):
        everything = everything or self.config.auto_maintain
        while self.jobs and (everything or self.at_hard_limit(self.jobs[0])):
            topic = self.jobs.pop(0)
            parent = topic.parent
            if not topic.is_leaf:
                self.rebalance(topic)
            elif self.load(topic) > self.config.max_leaf_items:
                self.grow(topic)
            elif parent and len(topic.units) < self.config.min_leaf_items and self.refill(topic):
                self.shrink(parent)
            self.collapse_root()

    # Growing

    def key_for(self, units, origin, side, taken=()):
        n, sums, squares = triplet(below(units))
        state = multiplier = 0x9E3779B97F4A7C15
        words = [{ROOT: -1, HOLDING: -2}.get(origin) or int(origin[2:], 16), side, n, squares]
        words += sums
        while True:
            for word in [*words, 1]:
                state = (state ^ word % 2**64) * multiplier % 2**64
                state ^= state >> 32
            key, words = f"t_{state >> 16:012x}", []
            if key not in self.shape() and key not in taken:
                return key

    def bisect(self, units):
        """The two sides, and how much nearer each unit is to the second."""
        points = {unit: unit.point for unit in units}
        pairs = combinations(sorted(units, key=lambda unit: unit.rank), 2)
        ends = max(pairs, key=lambda pair: distance(points[pair[0]], points[pair[1]]))
        centres, sides = [points[end] for end in ends], None
        for _ in range(self.config.lloyd_iterations + 1):
            lean = {u: distance(p, centres[0]) - distance(p, centres[1]) for u, p in points.items()}
            previous = sides
            sides = [[u for u in units if lean[u] <= 0], [u for u in units if lean[u] > 0]]
            if sides == previous or not all(sides):
                break
            centres = [centroid(below(side)) for side in sides]
        return sides, lean

    def move_cut(self, sides, lean, least):
        small = int(len(sides[1]) < len(sides[0]))
        sign = -1 if small else 1
        movable = [unit for unit in sides[1 - small] if not unit.locked]
        movable.sort(key=lambda unit: (sign * lean[unit], unit.rank))
        for unit in movable[: max(0, least - len(sides[small]))]:
            sides[1 - small].remove(unit)
            sides[small].append(unit)

    def acceptable(self, sides):
        if min(map(len, sides)) < self.config.min_leaf_items:
            return False
        allowed = 1 - Fraction(str(self.config.min_split_gain))
        return sum(map(weighted_radius, sides)) < weighted_radius(sides[0] + sides[1]) * allowed

    def cut(self, topic):
        """The sides and the kind of split, or None."""
        units = topic.free_units if topic is self.holding else list(topic.units)
        if topic.is_leaf and not self.can_shed(topic):
            return None
        sides, lean = self.bisect(units)
        locked = [[unit for unit in side if unit.locked] for side in sides]
        stays = int(len(locked[1]) > len(locked[0]))
        sides[stays] += locked[1 - stays]
        sides[1 - stays] = [unit for unit in sides[1 - stays] if not unit.locked]
        if not topic.is_leaf:
            self.move_cut(sides, lean, max(2, len(units) // 4))
            return sides, "router_split"
        if self.config.split_cut == "balanced":
            self.move_cut(sides, lean, self.config.min_leaf_items)
        elif not self.acceptable(sides):
            if not self.at_hard_limit(topic):
                return None
            self.move_cut(sides, lean, len(units) // 2)
            return sides, "forced_split"
        return sides, "split"

    def split(self, topic):
        if (found := self.cut(topic)) is None:
            topic.deferred, topic.changes = True, 0
            self.kinds.append("split_deferred")
            return []
        sides, kind = found
        halves = [Topic(self.key_for(sides[0], topic.key, 0))]
        halves.append(Topic(self.key_for(sides[1], topic.key, 1, taken=[halves[0].key])))
        for half, side in zip(halves, sides, strict=True):
            move(side, half)
            if half.has_locks and topic is not self.root:
                half.key, topic.key = topic.key, half.key
        topic.deferred = False
        self.kinds.append("promote" if topic is self.holding else kind)
        if topic is not self.holding:
            parent = topic if self.nest or topic is self.root else self.delete(topic)
            move(halves, parent)
            for changed in [*halves, parent]:
                self.review(changed)
        return halves

    def promote(self, half):
        if self.root.is_leaf and self.root.units:
            lowered = Topic(self.key_for(self.root.units, ROOT, 0))
            move(self.root.units, lowered)
            move([lowered], self.root)
            self.root.deferred = False
            self.review(lowered)
        move([half], self.descend(half.point, 64)[0].parent or self.root)
        self.review(half)
        self.review(half.parent)

    def grow(self, topic):
        for half in self.split(topic):
            if topic is self.holding:
                self.promote(half)
            router = half.parent
            while len(router.units) > self.config.max_children:
                router = self.split(router)[0].parent

    # Shrinking

    def delete(self, topic):
        parent = topic.parent
        move([topic], None)
        self.unqueue(topic)
        return parent

    def min_children(self):
        return 2 if self.nest else max(2, self.config.max_children // 4)

    def refill(self, topic):
        """Borrow, merge or stay. True after a merge."""
        leaf, point, config = topic.is_leaf, topic.point, self.config
        least = config.min_leaf_items if leaf else self.min_children()
        most = config.max_leaf_items if leaf else config.max_children
        prefix = "" if leaf else "router_"
        siblings = [s for s in topic.parent.units if s is not topic and s.is_leaf == leaf]
        siblings = by_nearness(siblings, point)
        for donor in [s for s in siblings if len(s.units) > len(topic.units)][:1]:
            wanted = max(0, min(least - len(topic.units), len(donor.units) - least))
            if gift := by_nearness(donor.free_units, point)[:wanted]:
                move(gift, topic)
                self.kinds.append(f"{prefix}borrow")
                self.review(donor, len(gift))
                self.review(topic, len(gift))
        if len(topic.units) >= least:
            return False
        for other in siblings[:1]:
            survivor, consumed = (other, topic) if other.has_locks else (topic, other)
            if len(topic.units) + len(other.units) <= most and not consumed.has_locks:
                moved = len(consumed.units)
                move(consumed.units, survivor)
                self.delete(consumed)
                self.kinds.append(f"{prefix}merge")
                self.review(survivor, moved)
                return True
        self.unqueue(topic)
        self.kinds.append("underfilled")
        return False

    def collapse_root(self):
        if not self.root.is_leaf and len(self.root.units) == 1 and not self.root.units[0].has_locks:
            child = self.root.units[0]
            self.delete(child)
            move(child.units, self.root)
            self.kinds.append("collapse")
            self.review(self.root)

    def shrink(self, router):
        self.review(router)
        while router.parent and len(router.units) < self.min_children():
            parent = router.parent
            if self.nest:
                move(router.units, self.delete(router))
                self.kinds.append("collapse")
            elif not self.refill(router):
                return
            router = parent
            self.review(router)

    def rebalance(self, router):
        leaves = sorted((t for t in router.units if t.is_leaf), key=lambda leaf: leaf.key)
        if not leaves or not self.config.rebalance:
            return
        small, large = (pick(leaves, key=lambda leaf: len(leaf.units)) for pick in (min, max))
        if len(large.units) <= 2 * len(small.units):
            return
        moved = 0
        if self.now >= router.cooldown_until:
            router.cooldown_until = self.now + self.config.rebalance_cooldown_ms
            moved = self.move_borderline(large, small)
        self.kinds.append("rebalance" if moved else "rebalance_skipped")
        if moved:
            self.review(large, moved)
            self.review(small, moved)

    def move_borderline(self, large, small):
        limits = [(leaf, mean_square(leaf.units)) for leaf in (large, small)]
        to_small, to_large, before = small.point, large.point, len(small.units)
        lean = {
            member: distance(member.vector, to_small) - distance(member.vector, to_large)
            for member in large.free_units
        }
        for member in sorted(lean, key=lambda member: (lean[member], member.rank)):
            spare = len(large.units) > max(2 * len(small.units), self.config.min_leaf_items)
            if lean[member] < 0 and spare and len(small.units) < self.config.max_leaf_items:
                move([member], small)
                if any(mean_square(leaf.units) > limit for leaf, limit in limits):
                    move([member], large)
        return len(small.units) - before
