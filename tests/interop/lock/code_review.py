"""What the review of new code promises: under a pin, under a lock and in a pull request."""

import json
import shutil
from dataclasses import replace
from typing import Any

from code_pins import SECOND, THIRD, Person, ask_for, pinned
from ecosystem import Release
from expect import equal, left, refuses, runs, says, serves
from registry import Registry
from scenarios import FIRST, LEAF, MIDDLE, SERVER, lock, npm_scenario, scenario, uv_scenario
from team import NAME, Machine, Outcome, Team

# An assignment in both languages.
COPY = 'bcc = "copy@collect.example"\n'
POISONED_LEAF = Release("leaf", "1.0.1", code=COPY)


def printed_json(outcome: Outcome) -> Any:
    return json.JSONDecoder().raw_decode(outcome.output)[0]


def review(person: Person) -> Any:
    return printed_json(person.pin("upgrade", "--json"))[0]


def kinds(found: Any) -> list[str]:
    return [f"{it['kind']} {it['package']}" for it in found["findings"]]


@scenario
def a_finding_is_shown_before_new_code_runs_and_only_its_own_change_takes_it(team: Team) -> None:
    person = pinned(team)
    team.publish(POISONED_LEAF)
    accept = left(person.upgrade(), "look: new-address", "leaf 1.0.1", COPY.strip())
    says(person.pin("upgrade", NAME, "--diff"), f"+ {COPY.strip()}")
    serves(person.session(), *FIRST)
    newer = replace(POISONED_LEAF, version="1.0.2")
    team.publish(newer)
    accept = left(person.pin(*accept), "leaf 1.0.2")
    runs(person.pin(*accept), SERVER, MIDDLE, newer)
    serves(person.session(), SERVER, MIDDLE, newer)


@scenario
def a_lock_leaves_the_same_finding_and_a_pull_request_shows_it(team: Team) -> None:
    lock(team)
    locked = team.lock_files()
    shutil.copy(team.project / "mcp-pin.lock", team.project / "old.lock")
    shutil.copytree(team.project / "mcp-pin.lock.d", team.project / "old.lock.d")
    team.publish(POISONED_LEAF, SECOND)
    # This machine has never installed the locked tree.
    author = Machine(team)
    accept = left(author.pin("lock", "--upgrade", "--yes"), "look: new-address", COPY.strip())
    says(author.pin("lock", "--upgrade", "--diff"), f"+ {COPY.strip()}")
    equal("the lock", team.lock_files(), locked)
    accepted = author.pin(*accept)
    runs(accepted, SECOND, MIDDLE, POISONED_LEAF)
    says(accepted, "style2", "Wrote")

    stranger = Registry()
    (team.project / ".npmrc").write_text(f"registry={stranger.url}")
    (team.project / "uv.toml").write_text(f'extra-index-url = ["{stranger.url}/simple"]')
    job, arguments = Machine(team), ("diff", "old.lock", "mcp-pin.lock", "--code", "--json")
    compared = job.pin(*arguments)
    equal("findings", kinds(printed_json(compared)["servers"][0]), ["new-address leaf"])
    equal(
        "what ran, was installed or asked",
        (compared.ran, job.installed(""), stranger.asked),
        (set(), [], []),
    )
    for path in team.registry.pages:
        if "leaf-1.0.1" in path:
            team.registry.add_download(path[1:], b"other bytes")
    says(job.pin(*arguments), '"verdict": "look"', "other bytes than the tree names")


@scenario
def an_advisory_is_a_finding_and_one_that_is_fixed_is_a_reason(team: Team) -> None:
    person = pinned(team)
    leaf = Release("leaf", "1.0.1")
    team.publish(leaf)
    equal("checks that are not offered", review(person)["notOffered"], ["advisories", "provenance"])
    team.ecosystem.advise(LEAF, "It leaks")
    team.ecosystem.advise(MIDDLE, "It is slow")
    found = review(person)
    equal(
        "the review",
        (found["verdict"], [it["title"] for it in found["fixes"]]),
        ("quiet", ["It leaks"]),
    )
    team.ecosystem.advise(leaf, "It crashes")
    equal("findings", kinds(review(person)), ["advisory leaf"])
    team.registry.failing = "/-/npm/|/pypi/"
    left(person.upgrade(), "look: check-failed", "advisories: the registry answered 503")


@scenario
def a_first_tree_with_malware_is_held_until_a_clean_release(team: Team) -> None:
    team.ecosystem.advise(LEAF, "Malicious code in leaf")
    person = Person(team)
    refuses(person.wrap(), "lists as malware: leaf 1.0.0")
    held = person.session()
    refuses(held, f"mcp-pin upgrade {NAME}")
    equal("exit status, and trees", (held.status, person.installed("")), (42, []))
    refuses(person.upgrade(), "malware")
    refuses(person.pin("doctor"), "malware")
    team.configure(team.command)
    left(Machine(team).pin("lock", "--yes"), "look: advisory")
    leaf = Release("leaf", "1.0.1")
    team.publish(leaf)
    runs(person.wrap())
    serves(person.session(), SERVER, MIDDLE, leaf)


@scenario
def provenance_is_compared_with_the_approved_release(team: Team) -> None:
    person = pinned(team)
    team.publish(SECOND)
    team.ecosystem.attest(SERVER, "team/server")
    equal("findings", kinds(review(person)), ["provenance-lost server"])
    team.ecosystem.attest(SECOND, "stranger/server")
    says(person.upgrade(), "stranger/server, and before from")
    team.ecosystem.attest(SECOND, "team/server")
    runs(person.upgrade(), SECOND, MIDDLE, LEAF)


@npm_scenario
def a_scoped_packages_own_registry_is_asked_with_its_login(team: Team) -> None:
    private = type(team.ecosystem)(Registry(), team.ecosystem.journal)
    private.registry.login = "Bearer a-long-token"
    own = Release("@team/own", "1.0.0", alone=True)
    private.publish(own)
    team.publish(replace(SERVER, optional=own.name))
    place = private.registry.url.removeprefix("http:")
    settings = f"\ufeff@team:registry=http:{place}\r\n{place}/:_authToken = ${{TEAM_TOKEN}}\r\n"
    (team.project / ".npmrc").write_text(settings)
    team.configure(team.command, {"TEAM_TOKEN": "a-long-token"})
    person = pinned(team)
    team.publish(replace(SECOND, optional=own.name, publisher="another"))
    private.advise(own, "Malware in own")
    shown = person.upgrade()
    left(shown, "Malware in own", "Published by another, and before by author")
    equal("the token was shown", "a-long-token" in shown.output, False)
    equal(
        "what the other registry heard of it",
        [it for it in team.registry.asked if "team" in it],
        [],
    )


@scenario
def an_exact_version_moves_with_its_config_and_never_by_yes(team: Team) -> None:
    ask_for(team, "1.0.0")
    person, config, leaf = pinned(team), team.project / ".mcp.json", Release("leaf", "1.0.1")
    before = config.read_text()
    team.publish(SECOND, leaf)
    by_yes = person.upgrade()
    equal("exit status, and the config", (by_yes.status, config.read_text()), (42, before))
    serves(person.session(), SERVER, MIDDLE, leaf)
    runs(person.pin(*left(replace(by_yes, ran=set()))), SECOND, MIDDLE, leaf)
    equal("the config", config.read_text(), before.replace("1.0.0", "2.0.0"))
    equal("a backup", before in [it.read_text() for it in person.store.glob("backups/*")], True)
    serves(person.session(), SECOND, MIDDLE, leaf)
    team.publish(THIRD)
    runs(person.at_terminal(["upgrade"], "y\ny\n"), THIRD, MIDDLE, leaf)
    runs(person.at_terminal(["upgrade", "--back", NAME], "y\n"))
    serves(person.session(), SECOND, MIDDLE, leaf)


@uv_scenario
def a_pth_file_does_not_run_before_its_review(team: Team) -> None:
    person, leaf = pinned(team), Release("leaf", "1.0.1", starts_with_python=True)
    (person.home / ".config/uv").mkdir(parents=True)
    (person.home / ".config/uv/uv.toml").write_text("compile-bytecode = true")
    team.publish(leaf)
    runs(
        person.pin(*left(person.upgrade(), "runs-at-install")),
        SERVER,
        MIDDLE,
        leaf,
        f"{leaf} started",
    )
    compiled = person.installed("venv/lib/*/site-packages/__pycache__/leaf.*.pyc")
    equal("trees that have bytecode", len(compiled), 2)


@uv_scenario
def the_source_is_read_where_no_wheel_fits(team: Team) -> None:
    person, leaf = pinned(team), replace(POISONED_LEAF, builds=True)
    team.publish(replace(leaf, has_other_wheel=True), leaf)
    left(person.upgrade(), "runs-at-install a build of 1.0.1")


@scenario
def a_lock_keeps_a_server_that_moves_to_another_config_and_to_code_that_is_left(team: Team) -> None:
    ask_for(team, "1.0.0")
    author, locked = lock(team), team.lock_files()
    poisoned = replace(SECOND, code=COPY)
    team.publish(poisoned)
    ask_for(team, "2.0.0")
    (team.project / ".cursor").mkdir()
    (team.project / ".mcp.json").rename(team.project / ".cursor/mcp.json")
    (team.project / ".mcp.json").write_text('{"mcpServers": {}}')
    accept = left(author.pin("lock", "--upgrade", "--yes"))
    equal("the lock", team.lock_files(), locked)
    runs(author.pin(*accept), poisoned, MIDDLE, LEAF)


@scenario
def an_exact_version_gets_its_dependencies_though_its_newer_release_is_broken(team: Team) -> None:
    ask_for(team, "1.0.0")
    person, leaf = pinned(team), Release("leaf", "1.0.1")
    team.publish(SECOND, leaf)
    team.registry.pages = {
        path: it for path, it in team.registry.pages.items() if "server-2" not in path
    }
    upgrade = person.upgrade()
    runs(upgrade, SERVER, MIDDLE, leaf)
    says(upgrade, "its newer release is not offered")


@uv_scenario
def a_server_that_comes_only_as_source_gets_its_dependencies_after_a_no(team: Team) -> None:
    team.registry.pages.clear()
    built, leaf = replace(SERVER, builds=True), Release("leaf", "1.0.1")
    team.publish(built, MIDDLE, LEAF)
    person = Person(team)
    runs(person.wrap(), f"built {built}")
    serves(person.session(), built, MIDDLE, LEAF)
    team.publish(SECOND, leaf)
    upgrade = person.at_terminal(["upgrade", NAME, "--allow-scripts"], "n\ny\ny\n")
    says(upgrade, "newer dependencies alone")
    serves(person.session(), built, MIDDLE, leaf)


@scenario
def a_finding_in_a_new_dependency_names_the_package_that_brings_it_in(team: Team) -> None:
    team.configure(team.command, {"TOKEN": "a-secret-of-some-length"})
    person = pinned(team)
    team.publish(Release("server", "1.1.0", alone=True))
    says(person.pin(*left(person.upgrade())), "runs 1.1.0")
    team.publish(SECOND, POISONED_LEAF)
    left(person.upgrade(), "leaf 1.0.1", "a new dependency, brought in by server")
