"""What a person's own code pin promises. The scenarios begin as those of a lock do."""

import json
import os
import subprocess
import time
from dataclasses import replace
from typing import Any

from ecosystem import Release
from expect import equal, left, refuses, runs, says, serves
from registry import Registry
from scenarios import FIRST, LEAF, MIDDLE, SERVER, scenario
from team import NAME, Machine, Outcome, Team, lists_tools

SECOND, THIRD = Release("server", "2.0.0"), Release("server", "3.0.0")


class Person(Machine):
    def wrap(self, *options: str) -> Outcome:
        return self.pin("wrap", "--config", ".mcp.json", "--yes", *options)

    def entry(self, *variables: str) -> subprocess.Popen[str]:
        entry = json.loads((self.team.project / ".mcp.json").read_text())["mcpServers"][NAME]
        own = [f"{name}={value}" for name, value in entry["env"].items()]
        program = self.team.binary if entry["command"] == "mcp-pin" else entry["command"]
        return self.spawn("env", *own, *variables, program, *entry["args"])

    def session(self, *variables: str) -> Outcome:
        process = self.entry(*variables)
        return self.finish(process, lists_tools(process))

    def upgrade(self, *options: str) -> Outcome:
        return self.pin("upgrade", "--yes", *options)

    def check(self) -> Any:
        outcome = self.pin("upgrade", "--check", "--json")
        runs(outcome)
        [server], _ = json.JSONDecoder().raw_decode(outcome.output)
        return server

    def trees(self) -> int:
        return len(list(self.store.glob("code/*/installed.json")))


def pinned(team: Team, *variables: str) -> Person:
    person = Person(team)
    runs(person.wrap())
    equal("tools were listed", person.session(*variables).listed, True)
    return person


def ask_for(team: Team, version: str) -> None:
    team.configure((*team.ecosystem.command[:-1], team.ecosystem.exact.format(version)))


@scenario
def a_pinned_server_moves_only_with_upgrade_and_back(team: Team) -> None:
    person, leaf = pinned(team), Release("leaf", "1.0.1")
    team.publish(SECOND, leaf, Release("server", "2.1.0", hours_old=71))
    team.registry.asked.clear()
    serves(person.session(), *FIRST)
    equal("what a start asked the registry", team.registry.asked, [])
    found = person.check()
    versions = [found[key] for key in ("current", "available", "newest")]
    equal("the check", versions, ["1.0.0", "2.0.0", "2.1.0"])
    refuses(person.pin("upgrade"), "no terminal")
    upgrade = person.upgrade()
    runs(upgrade, SECOND, MIDDLE, leaf)
    says(upgrade, "1.0.0 -> 2.0.0, published 41 days ago", "1 updated", "style1", "style2")
    serves(person.session(), SECOND, MIDDLE, leaf)
    says(person.upgrade(), "up to date", "2.1.0 (2 days old) is inside the cooldown")
    team.registry.stop()
    refuses(person.pin("upgrade", "--check"), "can be reached")
    says(person.pin("upgrade", "--check"), "unknown")
    runs(person.upgrade("--back", NAME))
    serves(person.session(), *FIRST)
    says(person.pin("list"), "1.0.0", "New releases: checked")
    runs(person.pin("verify"))


@scenario
def the_first_tree_is_what_the_runner_ran_with_its_data(team: Team) -> None:
    person = Person(team)
    serves(person.start_unlocked("NOTE=old"), *FIRST, "note old")
    team.publish(replace(SECOND, hours_old=100))
    runs(person.wrap())
    serves(person.session(), *FIRST, "note old")


@scenario
def a_runners_version_outlives_a_withdrawn_dependency(team: Team) -> None:
    people, long_ago = (Person(team), Person(team)), time.time() - 500 * 3600
    for person in people:
        serves(person.start_unlocked(), *FIRST)
        for path in person.home.rglob("*"):
            os.utime(path, (long_ago, long_ago), follow_symlinks=False)
    leaf, second = Release("leaf", "1.0.1", hours_old=100), replace(SECOND, hours_old=100)
    team.registry.pages.clear()
    team.publish(second, MIDDLE, leaf)
    says(people[0].wrap(), "its runner has 1.0.0, which does not resolve")
    serves(people[0].session(), second, MIDDLE, leaf)
    team.publish(SERVER, second)
    team.configure(team.ecosystem.command)
    says(people[1].wrap(), "later dependencies")
    serves(people[1].session(), SERVER, MIDDLE, leaf)


@scenario
def data_outlives_upgrades_repairs_and_cleaning_up(team: Team) -> None:
    person = pinned(team, "NOTE=a")
    for release in (SECOND, THIRD):
        team.publish(release)
        runs(person.upgrade(), release, MIDDLE, LEAF)
    equal("trees", person.trees(), 2)
    serves(person.session("NOTE=b"), THIRD, MIDDLE, LEAF, "note a", "note b")
    runs(person.upgrade("--back", NAME))
    as_it_was = (SECOND, MIDDLE, LEAF, "note a", "note b")
    serves(person.session(), *as_it_was)
    for file in person.installed(team.ecosystem.leaf_file):
        file.write_text("altered")
    refuses(person.session(), "altered")
    runs(person.pin("repair"))
    serves(person.session(), *as_it_was)
    runs(person.pin("forget", NAME, "--yes"))
    equal("trees", person.trees(), 0)
    serves(person.session(), THIRD, MIDDLE, LEAF, "note a", "note b")


@scenario
def an_entry_for_another_version_waits_for_upgrade(team: Team) -> None:
    person, young = pinned(team), replace(SECOND, hours_old=5)
    team.publish(young)
    ask_for(team, "1.0.0")
    runs(person.wrap())
    serves(person.session(), *FIRST)
    says(
        person.upgrade("--cooldown", "0"),
        "A yes writes 2.0.0 into",
        ".mcp.json",
        "--cooldown 0 --accept",
    )
    ask_for(team, "2.0.0")
    refuses(person.wrap(), f"mcp-pin upgrade {NAME}")
    held = person.session()
    refuses(held, f"mcp-pin upgrade {NAME}")
    equal("exit status", held.status, 42)
    refuses(person.pin("doctor"), "asks for another version")
    refuses(person.upgrade(), "only 5 hours old")
    runs(person.upgrade("--cooldown", "0"), young, MIDDLE, LEAF)
    serves(person.session(), young, MIDDLE, LEAF)


@scenario
def a_package_with_only_a_young_release_waits_for_a_person(team: Team) -> None:
    person, young = Person(team), replace(SERVER, hours_old=5)
    team.registry.pages.clear()
    team.publish(young, MIDDLE, LEAF)
    refuses(person.wrap(), f"upgrade --cooldown 0 {NAME}")
    refuses(person.session(), "only 5 hours old")
    refuses(person.pin("doctor"), "first install did not finish")
    runs(person.upgrade("--cooldown", "0"))
    serves(person.session(), young, MIDDLE, LEAF)


@scenario
def a_first_start_builds_as_its_runner_would(team: Team) -> None:
    team.registry.pages.clear()
    team.publish(SERVER, MIDDLE, replace(LEAF, builds=True))
    by_runner, person = Person(team).start_unlocked().ran, Person(team)
    start = person.spawn(team.binary, "--name", NAME, "--", *team.command)
    outcome = person.finish(start, lists_tools(start))
    equal("it serves, and what ran", (outcome.listed, outcome.ran), (True, by_runner))
    equal("it has a tree", len(person.installed("")), 1)


@scenario
def wrap_asks_before_scripts_and_builds(team: Team) -> None:
    team.registry.pages.clear()
    team.publish(SERVER, MIDDLE, replace(LEAF, builds=True))
    person = Person(team)
    runs(person.wrap(), f"built {LEAF}")
    serves(person.session(), *FIRST)


@scenario
def a_release_that_brings_scripts_needs_more_than_yes(team: Team) -> None:
    person, newer = pinned(team), replace(SECOND, builds=True)
    team.publish(newer)
    ask_for(team, "2.0.0")
    person.wrap()
    refuses(
        person.upgrade(), "runs-at-install" if team.ecosystem.works_unbuilt else "--allow-scripts"
    )
    # uv builds a release even to resolve it.
    shown = replace(person.upgrade("--allow-scripts", NAME), ran=set())
    runs(person.pin(*left(shown, "runs-at-install")), newer, MIDDLE, LEAF, f"built {newer}")
    serves(person.session(), newer, MIDDLE, LEAF)


@scenario
def a_trial_gets_no_secret(team: Team) -> None:
    team.configure(team.command, {"TOKEN": "a-secret-of-some-length"})
    person = pinned(team)
    team.publish(replace(SECOND, alone=True))
    upgrade = person.upgrade()
    left(upgrade, "new-secret TOKEN", "in a sandbox", "not-given-in-a-trial")
    equal("the secret was shown", "a-secret" in upgrade.output, False)


@scenario
def a_check_tells_of_a_release_that_is_taken_back(team: Team) -> None:
    person = pinned(team)
    equal("the warning", person.check()["warning"], None)
    team.publish(replace(SERVER, warning="it leaks"), SECOND)
    equal("the reason", person.check()["warning"]["reason"], "it leaks")
    says(person.pin("list"), f"1.0.0 ({person.check()['warning']['kind']})")
    team.registry.pages.clear()
    team.publish(SECOND, MIDDLE, LEAF)
    equal("the warning", person.check()["warning"]["kind"], "withdrawn")


@scenario
def an_entrys_own_registry_is_the_only_one_asked(team: Team) -> None:
    private = type(team.ecosystem)(Registry(), team.ecosystem.journal)
    own = [replace(release, version="0.1.0") for release in FIRST]
    for release in own:
        private.publish(release)
    url = private.registry.url.replace("://", "://user:a-long-password@")
    for variables, command in private.own_registry:
        env = {name: value.replace("URL", url) for name, value in variables.items()}
        team.configure(tuple(word.replace("URL", url) for word in command), env)
        runs(Machine(team).pin("lock", "--yes"), *own)
        person = pinned(team)
        serves(person.session(), *own)
        runs(person.upgrade())
        equal("what the default registry was asked", team.registry.asked, [])
        kept = [*team.lock_files(), *person.store.glob("code.d/*/*.*"), person.store / "log.ndjson"]
        leaks = [file for file in kept if b"a-long-password" in file.read_bytes()]
        equal("files with the password", leaks, [])
        for file in team.lock_files():
            file.unlink()


@scenario
def an_upgrade_from_another_registry_is_refused(team: Team) -> None:
    person = pinned(team)
    team.ecosystem = type(team.ecosystem)(Registry(), team.ecosystem.journal)
    team.publish(SECOND, MIDDLE, LEAF)
    refuses(person.upgrade(), "would now come from")
