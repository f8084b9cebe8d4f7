import sqlite3
from contextlib import closing

DAY = "2026-08-30"
HEAD = f"corrections.{DAY}"


def events(count, day=DAY, hint=lambda n: "", start=0):
    return [(day, f"r{n}", "qualifies", f"f{n}", hint(n)) for n in range(start, start + count)]


def pages(graph, head=HEAD, **query):
    """Each page's answer, found by following `next`."""
    answers = []
    while head:
        answers.append(graph.query(head, **query))
        (head,) = [f.object for f in answers[-1].facts if f.predicate == "next"] or [None]
    return answers


def leaves(graph, head=HEAD, **query):
    facts = [fact for answer in pages(graph, head, **query) for fact in answer.facts]
    return [fact for fact in facts if fact.predicate not in ("next", "last")]


def faults(graph):
    return sorted(zip(graph.audit()["fault"], graph.audit()["node"], strict=True))


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()
