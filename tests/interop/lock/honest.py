"""What a pinned tree has to be, for an honest package: as good a home as its runner's cache."""

import json
import os
import shutil
import time
from dataclasses import replace

from code_pins import SECOND, Person, pinned
from ecosystem import Release
from expect import equal, refuses, runs, says, serves
from scenarios import FIRST, LEAF, MIDDLE, SERVER, lock, npm_scenario, scenario
from team import NAME, Team, lists_tools

FETCHED = "code that it fetches for itself"


def under_lock(team: Team) -> Person:
    lock(team)
    person = Person(team)
    runs(person.pin("wrap", "--config", ".mcp.json", "--lock", "mcp-pin.lock", "--yes"))
    return person


def may_write_in_its_tree(team: Team, person: Person) -> None:
    ending = team.ecosystem.leaf_file.rsplit(".", 1)[1]
    serves(person.session(f"WRITE=fetched.{ending}"), *FIRST)
    killed = person.entry(f"WRITE={team.ecosystem.server_file}")
    equal("tools were listed", lists_tools(killed), True)
    killed.kill()
    person.finish(killed)
    after = person.session()
    serves(after, *FIRST)
    says(after, "had changed 1 file of its own code")
    says(person.pin("log"), "put-back")
    says(person.pin("show", NAME), FETCHED)
    says(person.pin("doctor"), FETCHED)
    serves(person.session(), *FIRST)
    [fetched] = person.installed(f"**/fetched.{ending}")
    fetched.write_text("while it was not running")
    refuses(person.session(), "altered")


@scenario
def a_pinned_server_may_write_in_its_tree(team: Team) -> None:
    may_write_in_its_tree(team, pinned(team))


@scenario
def a_locked_server_may_write_in_its_tree(team: Team) -> None:
    may_write_in_its_tree(team, under_lock(team))


@scenario
def data_follows_a_pulled_lock_and_leaves_it_with_unwrap(team: Team) -> None:
    person = under_lock(team)
    serves(person.session("NOTE=a"), *FIRST, "note a")
    team.publish(SECOND)
    runs(Person(team).pin("lock", "--yes", "--upgrade"), SECOND, MIDDLE, LEAF)
    serves(person.session("NOTE=b"), SECOND, MIDDLE, LEAF, "note a", "note b")
    runs(person.pin("unwrap", "--config", ".mcp.json", "--yes"))
    serves(person.session(), SECOND, MIDDLE, LEAF, "note a", "note b")


@scenario
def data_goes_to_a_runner_that_has_moved_on_and_comes_back(team: Team) -> None:
    person = Person(team)
    serves(person.start_unlocked("NOTE=a"), *FIRST, "note a")
    runs(person.wrap())
    serves(person.session("NOTE=b"), *FIRST, "note a", "note b")
    team.publish(SECOND)
    runs(person.pin("wrap", "--config", ".mcp.json", "--no-pin-code", "--yes"))
    notes = ("note a", "note b", "note c")
    serves(person.start_unlocked("NOTE=c"), SECOND, MIDDLE, LEAF, *notes)
    runs(person.wrap("--unset", "pin-code"))
    serves(person.session(), *FIRST, *notes)


@scenario
def a_git_sources_data_follows_it_too(team: Team) -> None:
    command = team.ecosystem.git_command(*team.commit(Release("server", "3.0.0")))
    team.configure(command, {"npm_config_allow_git": "all"})
    person = Person(team)

    def notes_after(note: str) -> list[str]:
        return sorted(it for it in person.session(f"NOTE={note}").ran if it.startswith("note"))

    equal("notes", notes_after("a"), ["note a"])
    equal("exit status", person.wrap().status, 0)
    equal("notes", notes_after("b"), ["note a", "note b"])
    equal("exit status", person.pin("unwrap", "--config", ".mcp.json", "--yes").status, 0)
    equal("notes", notes_after("c"), ["note a", "note b", "note c"])


@scenario
def what_a_session_writes_after_unwrap_reaches_the_runner(team: Team) -> None:
    person = pinned(team)
    running = person.entry("NOTE=a")
    equal("tools were listed", lists_tools(running), True)
    says(person.pin("unwrap", "--config", ".mcp.json", "--yes"), "still runs")
    [notes] = person.installed("**/notes.txt")
    notes.write_text("note late\n")
    person.finish(running)
    deadline = time.monotonic() + 60
    while "note late" not in person.session().ran:
        equal("it is in time", time.monotonic() < deadline, True)


@scenario
def a_start_without_the_option_finds_the_data_too(team: Team) -> None:
    person = pinned(team, "NOTE=a")
    edited = person.spawn(team.binary, "--name", NAME, "--", *team.command)
    serves(person.finish(edited, lists_tools(edited)), *FIRST, "note a")


@scenario
def a_first_install_outlasts_its_client(team: Team) -> None:
    person, registry = Person(team), team.registry
    command = (team.binary, "--pin-code", "--name", NAME, "--", *team.command)
    team.configure(command)
    registry.downloads_flow.clear()
    for _ in range(2):
        killed = person.entry()
        equal("a download began", registry.download_began.wait(60), True)
        killed.kill()
        killed.wait()
    refuses(person.pin("doctor"), "still running, or was interrupted")
    registry.downloads_flow.set()
    serves(person.session(), *FIRST)
    equal("installs", len(person.installed("")), 1)
    runs(person.pin("doctor"))


@scenario
def the_users_own_stricter_cooldown_wins(team: Team) -> None:
    person, name_and_text = pinned(team), team.ecosystem.ten_day_cooldown
    team.publish(replace(SECOND, hours_old=100))
    (settings := person.home / name_and_text[0]).parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(name_and_text[1])
    says(person.upgrade("--cooldown", "0"), "2.0.0 (4 days old) is inside the cooldown")
    serves(person.session(), *FIRST)
    runs(person.pin("lock", "--yes"), *FIRST)
    settings.unlink()
    runs(person.upgrade(), SECOND, MIDDLE, LEAF)


@scenario
def a_locks_upgrade_lowers_no_server_and_says_why_it_lowers_a_dependency(team: Team) -> None:
    person, leaf = Person(team), Release("leaf", "1.1.0", hours_old=5)
    team.publish(young := replace(SECOND, hours_old=5), leaf)
    runs(person.pin("lock", "--yes", "--cooldown", "0"), young, MIDDLE, leaf)
    runs(person.pin("lock", "--yes", "--upgrade"), young, MIDDLE, leaf)
    team.publish(third := Release("server", "3.0.0"))
    upgrade = person.pin("lock", "--yes", "--upgrade")
    runs(upgrade, third, MIDDLE, LEAF)
    says(upgrade, "leaf goes back to 1.0.0, because 1.1.0 is only 5 hours old")


@npm_scenario
def a_build_for_another_platform_need_not_be_published(team: Team) -> None:
    team.publish(server := replace(SECOND, optional="never-published"))
    serves(pinned(team).session(), server, MIDDLE, LEAF)
    runs(Person(team).pin("lock", "--yes"), server, MIDDLE, LEAF)


@npm_scenario
def unwrap_says_if_the_runner_cannot_take_the_data_yet(team: Team) -> None:
    person, unwrap = Person(team), ("unwrap", "--config", ".mcp.json", "--yes")
    serves(person.start_unlocked("NOTE=a"), *FIRST, "note a")
    runs(person.wrap())
    serves(person.session("NOTE=b"), *FIRST, "note a", "note b")
    team.publish(SECOND)
    del team.registry.pages["/server/-/server-2.0.0.tgz"]
    refuses(person.pin(*unwrap), "will not see its data yet")
    team.publish(SECOND)
    runs(person.pin(*unwrap))
    serves(person.session(), SECOND, MIDDLE, LEAF, "note a", "note b")


@scenario
def unwrap_hands_the_data_over_even_if_nobody_reads_its_output(team: Team) -> None:
    person = pinned(team, "NOTE=a")
    script = '"$0" unwrap --config .mcp.json --yes | head -n 1'
    runs(person.finish(person.spawn("sh", "-c", script, team.binary)))
    serves(person.session(), *FIRST, "note a")


@npm_scenario
def a_young_tag_gives_way_to_its_own_line(team: Team) -> None:
    first, second = (Release("server", f"2.0.0-alpha.{it}", tag="alpha") for it in (1, 2))
    team.configure(("npx", "-y", "server@alpha"))
    team.publish(replace(second, hours_old=5))
    refuses(Person(team).wrap(), "only 5 hours old")
    team.publish(first, replace(second, hours_old=5))
    team.configure(team.command)
    person = pinned(team)
    says(person.upgrade(), "2.0.0-alpha.2 (5 hours old) is inside the cooldown")
    serves(person.session(), first, MIDDLE, LEAF)


@npm_scenario
def the_package_with_the_program_is_the_server(team: Team) -> None:
    team.configure(("npx", "-y", "-p", "leaf", "-p", "server", "server"))
    person = pinned(team)
    team.publish(SECOND)
    equal("the check", [person.check()[it] for it in ("package", "available")], ["server", "2.0.0"])


@npm_scenario
def native_modules_are_built_for_each_node(team: Team) -> None:
    team.registry.pages.clear()
    team.publish(SERVER, MIDDLE, replace(LEAF, builds=True))
    person, other = Person(team), team.folder / "other-node"
    runs(person.wrap(), f"built {LEAF}")
    other.mkdir()
    (other / "abi.js").write_text('Object.defineProperty(process.versions, "modules", {value: 9})')
    (other / "node").write_text(f'#!/bin/sh\nexec {shutil.which("node")} -r {other}/abi.js "$@"\n')
    (other / "node").chmod(0o755)
    path = f"PATH={other}:{os.environ['PATH']}"
    serves(person.session("NOTE=a"), *FIRST, "note a")
    serves(person.session(path), *FIRST, f"built {LEAF}", "note a")
    serves(person.session(path, "NOTE=b"), *FIRST, "note a", "note b")
    serves(person.session(), *FIRST, "note a", "note b")


@npm_scenario
def declined_scripts_are_not_left_to_the_runner(team: Team) -> None:
    team.publish(replace(SECOND, builds=True))
    team.configure(("npx", "-y", "-p", "server", "made-by-its-script"))
    person = Person(team)
    declined = person.at_terminal(["wrap", "--config", ".mcp.json", "--pin-code"], "y\nn\nn\n")
    refuses(declined, "cannot be installed without its scripts")
    entry = json.loads((team.project / ".mcp.json").read_text())["mcpServers"][NAME]
    equal("it is wrapped", "--pin-code" in entry["args"], True)
    refuses(person.session(), f"mcp-pin upgrade {NAME}")
