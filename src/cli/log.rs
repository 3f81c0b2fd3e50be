//! `mcp-pin log`

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use jiff::Timestamp;

use super::{Outcome, console, values};
use crate::base::exit;
use crate::base::text::{Look, Page, Style, one_line_json, when};
use crate::ops::history::{Starts, lock_here};
use crate::ops::log_entry::{details, event_in_words, server_of};
use crate::ops::{Context, Error};
use crate::packages::{DenyRule, Sighting};
use crate::store::{Chain, LogEntry, LogEvent, WholeEntry};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);
/// The columns that it takes for most details to fit beside their entry.
const WIDE: usize = 140;

#[derive(clap::Args)]
pub struct Args {
    /// Only this server: a name, an id or the start of an id
    #[arg(long)]
    server: Option<String>,
    /// Only from this time on: an age such as 90m or 7d, a date, or a date and time (UTC unless it has an offset)
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    since: Option<Timestamp>,
    /// Only up to this time, or to the end of this day
    #[arg(long, value_name = "TIME", value_parser = values::end_of_time)]
    until: Option<Timestamp>,
    /// Only the starts that ran this NAME or NAME@VERSION, as a dependency too; with --calls, the calls to them
    #[arg(long, value_name = "PACKAGE", value_parser = package, conflicts_with = "follow")]
    package: Option<DenyRule>,
    /// Show tool calls in place of decisions
    #[arg(long)]
    calls: bool,
    /// Go on showing entries as they come
    #[arg(long, short, conflicts_with = "until")]
    follow: bool,
    /// Print a JSON array, or with --follow one entry a line
    #[arg(long)]
    json: bool,
}

fn package(typed: &str) -> Result<DenyRule, &'static str> {
    let rule = DenyRule::parse(typed, String::new()).ok().filter(DenyRule::is_of_a_package);
    rule.ok_or(
        "give a package's name, alone or with a whole version, as in NAME@4.6.0 or, for Python, NAME==4.6",
    )
}

/// The starts whose code had a package.
struct PackageSearch {
    starts: Starts,
    /// By the number of each one's first entry.
    found: HashMap<u64, Sighting>,
}

impl PackageSearch {
    fn run(context: &Context, rule: &DenyRule) -> Result<Self, Error> {
        let starts = Starts::read(&context.store, &[lock_here()])?;
        let with_code = || starts.all().filter_map(|it| Some((it, it.start.code.as_ref()?)));
        let found = HashMap::from_iter(
            with_code().filter_map(|(it, code)| Some((it.seq, starts.sighting(rule, code)?))),
        );
        let unlisted =
            with_code().filter(|(_, code)| starts.releases(code).is_none()).map(|(it, _)| &it.server);
        let unknown =
            BTreeSet::from_iter(unlisted.chain(&starts.under_unknown_locks).map(ToString::to_string));
        if !unknown.is_empty() {
            let servers = Vec::from_iter(unknown).join(", ");
            console::report(&format!(
                "some starts of {servers} have no list of their packages on record, and may have had it too"
            ));
        }
        Ok(Self { starts, found })
    }

    fn sighting_in(&self, entry: &LogEntry) -> Option<&Sighting> {
        match entry.event {
            LogEvent::Call(_) => self.found.get(&self.starts.of_call(entry)?.seq),
            _ => self.found.get(&entry.place.seq),
        }
    }
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let server = args.server.map(|typed| context.logged_server(&typed)).transpose()?;
    let search = args.package.as_ref().map(|rule| PackageSearch::run(context, rule)).transpose()?;
    let sighting = |entry: &WholeEntry| search.as_ref()?.sighting_in(entry);
    let wanted = |entry: &WholeEntry| {
        server.as_ref().is_none_or(|id| entry.server_id() == Some(id))
            && (search.is_none()
                || (sighting(entry).is_some() && args.calls == matches!(entry.event, LogEvent::Call(_))))
            && args.since.is_none_or(|since| entry.time >= since)
            && args.until.is_none_or(|until| entry.time <= until)
    };
    let (mut out, look, mut shown, mut last) =
        (BufWriter::new(io::stdout().lock()), Look::of_stdout(), 0, None::<WholeEntry>);
    let chain = if args.calls { Chain::Calls } else { Chain::Log };
    loop {
        for entry in context.store.entries(chain, last.as_deref())? {
            let entry = last.insert(entry?);
            if !wanted(entry) {
                continue;
            }
            let entry = &entry.clone().for_audience(context.audience);
            let json = || one_line_json(entry.to_json());
            match (args.json, args.follow) {
                (true, true) => writeln!(out, "{}", json()),
                (true, false) => write!(out, "{}\n{}", if shown == 0 { "[" } else { "," }, json()),
                (false, _) => write!(out, "{}", lines(entry, sighting(entry), shown == 0, look)),
            }
            .map_err(Error::Output)?;
            shown += 1;
        }
        if !args.follow {
            break;
        }
        out.flush().map_err(Error::Output)?;
        std::thread::sleep(FOLLOW_INTERVAL);
    }
    let end = match (args.json, shown) {
        (true, 0) => "[]\n",
        (true, _) => "\n]\n",
        (false, 0) => "No entries.\n",
        (false, _) => "",
    };
    out.write_all(end.as_bytes()).and_then(|()| out.flush()).map_err(Error::Output)?;
    Ok(exit::OK)
}

/// The columns have fixed widths, because entries are printed as they are read. In a narrow terminal all details go below.
fn lines(entry: &WholeEntry, sighting: Option<&Sighting>, with_heading: bool, look: Look) -> Page {
    let (event, server) = (event_in_words(&entry.name), server_of(entry).unwrap_or_else(|| "-".into()));
    let style = match entry.event {
        LogEvent::Drift(_) | LogEvent::Refuse { .. } | LogEvent::Repair(_) | LogEvent::Omitted { .. } => {
            Style::Warning
        }
        LogEvent::Match { .. } | LogEvent::Call(_) => Style::Plain,
        _ => Style::Strong,
    };
    let (mut page, mut details) = (Page::new(look), details(entry));
    let is_plain = |it: &&Sighting| it.is_certain && !it.is_dependency && entry.event.start().is_some();
    if let Some(Sighting { release, is_certain, .. }) = sighting.filter(|it| !is_plain(it)) {
        details.push(format!("{} {release}", if *is_certain { "had" } else { "may have had" }));
    }
    let is_wide = look.width.is_none_or(|width| width >= WIDE);
    if with_heading {
        let last = if is_wide { format!("{:16}  DETAILS", "SERVER") } else { "SERVER".into() };
        page.line(&[Style::Faint.of(format!("{:>5}  {:20}  {:7}  {last}", "ENTRY", "TIME", "EVENT"))]);
    }
    let cells = [
        Style::Faint.of(format!("{:>5}  {}  ", entry.place.seq, when(entry.time))),
        style.of(format!("{event:7}  ")),
        Style::Plain.of(format!("{server:16}  ")),
        Style::Plain.of(details.join("; ")),
    ];
    let margin = " ".repeat(7);
    if is_wide && page.fits(&cells) {
        page.line(&cells);
    } else {
        page.wrapped("", &margin, &cells[..3]);
        if !details.is_empty() {
            page.wrapped(&margin, &margin, &cells[3..]);
        }
    }
    page
}
