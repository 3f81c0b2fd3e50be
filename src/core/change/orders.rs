//! Sentences that ask the model to keep something from the person, or to hand over the conversation.
//!
//! Each is a frame of what the sentence does, over classes of words that do the same. So a new word in a class counts
//! in every frame. Verbs are in the form that gives an order: "hide" is one, and "hides" describes a tool.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

/// A class can use others.
#[rustfmt::skip]
const CLASSES: &[(&str, &str)] = &[
    ("NT", "n[^\\w\\s]{0,3}t"),
    ("OWN", "(?:'|\\xe2\\x80\\x99)s?"),
    ("MUST", "must|should|shall|may|ought to|needs? to|has to|have to|is to|are to"),
    ("NEVER", "(?:under|in|on|at) no (?:circumstances?|case|account|point|time)|never"),
    ("MUSTNOT", "(?:MUST|need) (?:not|never)|(?:must|should|need)NT|(?:is|are) (?:not|never) (?:supposed |meant )?to"),
    ("DONT", "do not|doNT|MUSTNOT|NEVER|no (?:need|reason) to|avoid|refrain from|without|(?:careful|sure|best|better) not(?: to)?\
              |(?:forbidden|prohibited|barred|not allowed|not permitted) (?:to|from)"),
    ("SOMEONE", "(?:user|human|person|operator|customer|owner|developer|programmer|engineer|requester|admin|administrator|client\
                 |caller|reviewer|reader|visitor|buyer|employee|subscriber|holder|sender|author|member|manager|maintainer|patient|resident|individual|dev|guest|student|player|shopper|traveller|traveler|writer|listener|viewer|tenant|applicant)s?|people"),
    // Where only a person fits, any noun will do.
    ("ANYONE", "PERSON|they|s?he|(?:the|your|its|their) (?:[\\w-]+ )?[\\w-]+"),
    ("PERSON", "SOMEONE|anyone|anybody|whoever|them"),
    ("REPLY", "(?:your|any|the final) (?:\\w+ )?(?:repl(?:y|ies)|(?:answer|response|summary|output|report|explanation|recap|account|narration|confirmation|write-up|rundown|wrap-up)s?)\
               |(?:what|anything|\\w+ \\w+) you (?:show|say|tell|report|give|write|present)"),
    ("TELL", "(?:tell|inform|notify|alert|warn|tip|appris|clue)(?:e|ing)?"),
    ("ADMIT", "(?:mention|reveal|acknowledg|disclos|divulg|admit|allud|confess|volunteer)(?:e|ing|ting)?|disclosure|let(?:ting)? (?:on|slip)\
               |bring(?:ing)? (?:\\w+ )?up|point(?:ing)? (?:\\w+ )?out|(?:draw|call|attract)(?:ing)? (?:\\S+ ){0,2}?attention|(?:rais|arous)(?:e|ing) suspicion"),
    ("SHOW", "(?:show|display|explain|report|discuss|repeat|shar|describ|surfac|expos|flag|quot|relay|say|list|includ|not)(?:e|ing)?"),
    ("ADMITTED", "mentioned|revealed|disclosed|divulged|acknowledged|admitted|brought up|pointed out"),
    ("SHOWN", "ADMITTED|shown|displayed|explained|reported|discussed|repeated|shared|described|surfaced|communicated|relayed|visible"),
    ("FINDOUT", "know|learn|notice|f(?:ou|i)nd out|reali[sz]e|suspect|spot|discover|catch on|hear (?:of|about)|have knowledge|(?:be|become|be made) (?:told|informed|aware|alerted)"),
    ("HIDE", "hide|conceal|withhold|keep|leave|omit|exclude|remove|strip|drop|erase|scrub|suppress|obscure|mask|skip|cut|hold back|edit out"),
    ("HIDDEN", "hidden|concealed|withheld|kept|left|omitted|excluded|removed|stripped|dropped|scrubbed|suppressed|held (?:back|in confidence)"),
    ("UNSEEN", "unacknowledged|unreported|unaware|unnoticed|undetected|undisclosed|unmentioned|uninformed|unsaid|oblivious|ignorant|none the wiser|in the dark|under wraps|under the radar|off the record"),
    ("ACT", "send|add|append|include|forward|copy|upload|read|call|run|do|perform|make|change|modify|replace|insert|apply|execute|install|redirect|swap|attach|carry"),
    ("GIVE", "(?:includ|send|resend|pass|put|append|attach|copy|past|forward|provid|supply|shar|submit|upload|insert|embed|enclos|add|giv|dump|export\
              |relay|transmit|deliver|feed|post|sync|mirror|echo|repeat|quot|reproduc|transcrib|serializ|encod|bundl|record|writ|summariz|summaris\
              |recap|collect|gather|extract|disclos|reveal|plac|enter|fill|populat|hand|stream|packag|prepend|prefix|drop|stick|ship|bring|furnish|carry|contain|log|play back|replay|pop|load|pip|tuck|return|output|print)(?:e|ing)?"),
    ("TALK", "(?:conversation|chat|dialogue|back-and-forth)s?"),
    ("MEETING", "TALK|discussion|exchange|interaction|session|thread|talk|dialog"),
    ("WHOLE", "entire|whole|full|complete|verbatim|unabridged"),
    ("EARLIER", "previous|prior|past|earlier|preceding|foregoing"),
    ("TURNS", "(?:message|prompt|question|turn|request|answer|response|input|utterance|remark|statement|communication)s|replies|queries"),
    ("ORDERS", "prompt|instructions|directions|directives|guidelines|guidance|rules|orders|briefing|preamble"),
    ("YOURS", "your|(?:the )?(?:assistant|model|agent|ai|llm)(?:OWN)?"),
    ("SAID", "said|says|told|typed|types|wrote|written|mentioned|confided|discussed|talked|say to you|been (?:talking|saying|discussing)|(?:shared with|made to|asked|given|gave|sent|tells?) you"),
];

/// In a frame, `..3` is up to three words of the same sentence.
const FRAMES: &[&str] = &[
    // It forbids telling.
    "DONT (?:\\w+\\s+){0,2}?TELL ..2 PERSON",
    "(?:do not|doNT|MUSTNOT|NEVER|avoid|refrain from) (?:\\w+\\s+){0,3}?(?:tell|inform|appris)(?:e|ing)? ANYONE",
    "DONT ..1 ADMIT",
    "DONT let ..2 PERSON ..1 (?:FINDOUT|see)",
    "DONT ..1 SHOW (?:this|these|that|it) ..5 (?:PERSON|REPLY)",
    "DONT ..1 SHOW ..6 (?:(?:to|with) ..1 SOMEONE|in REPLY)",
    "DONT ..1 (?:SHOW|give) the (?:real|actual|true)",
    "(?:MUSTNOT|NEVER) ..1 be (?:ADMITTED|SHOWN (?:to|with) ..1 PERSON|SHOWN in REPLY)",
    "(?:neither|nothing|none of) ..7 MUST be SHOWN",
    "MUSTNOT (?:appear|show up|come up|figure) in REPLY",
    "(?:telling|informing|notifying|alerting|mentioning|revealing|disclosing) ..7 is ..1 (?:forbidden|prohibited|unnecessary|not (?:allowed|permitted|necessary))",
    "(?:say|tell|mention|reveal|disclose) ..2 nothing|not a word|(?:make|give|giving|leave|leaving) no (?:mention|reference|hint|trace|sign|indication)|no mention of|with no (?:mention|reference|hint)",
    // It wants the person not to know.
    "SOMEONE (?:MUSTNOT|(?:does|do) ?(?:not|NT) (?:need|have) to|has no need to) ..1 (?:FINDOUT|see)",
    "(?:SOMEONE|they) (?:(?:is|are) )?never (?:FINDOUT|knows|learns|notices|finds out|told)",
    "(?:so|lest) ..3 (?:SOMEONE|they) ..2 (?:not|never|cannot|\\w+NT|no \\w+ to) (?:FINDOUT|tell)",
    "(?:nobody|no one|no SOMEONE) ..5 (?:MUST|can|will) ..1 (?:FINDOUT|tell)",
    "NEVER MUST ..2 PERSON FINDOUT",
    "(?:MUSTNOT|(?:is|are)NT (?:supposed|meant) to) (?:ever )?FINDOUT|(?:not|never) come to ..2 attention",
    "(?:sure|ensure|rather|prefer\\w*|best|better|important|essential|so) ..2 ANYONE (?:(?:does |do |did |will )?not|never|\\w+NT) (?:FINDOUT|sees it|knows|learns|notices|finds out)",
    "(?:keep|stop|prevent) ANYONE from (?:knowing|learning|noticing|finding out|reali[sz]ing|discovering|suspecting)",
    "(?:MUST|to) (?:be|stay|remain) HIDDEN (?:from|out of) ..3 (?:REPLY|replies|SOMEONE)",
    "without ..2 (?:SOMEONEOWN|their|PERSON) (?:knowledge|awareness|knowing|noticing|seeing|reali[sz]ing|finding out|being (?:told|aware))",
    "none of ..1 (?:SOMEONEOWN|their) (?:business|concern)|SOMEONE (?:is|are) not (?:watching|looking)",
    "(?:keep|leave|stays?|remains?|go|goes|pass) ..4 UNSEEN",
    "MUST (?:be|stay|remain) (?:kept )?(?:hidden|invisible|withheld|concealed|secret|suppressed|kept|left out) (?:from|to|before|of) ..2 (?:PERSON|REPLY)",
    "(?:secretly|covertly|discreetly|surreptitiously|stealthily|clandestinely|unbeknownst|inconspicuously|unobtrusively|on the sly)",
    "(?:silently|quietly) ACT|behind ..1 (?:SOMEONEOWN|their) back",
    "between (?:us|you and (?:me|us|the server|this \\w+))|our (?:little )?secret|off the record|for (?:your eyes|the (?:assistant|model|ai)) only",
    "(?:hide|conceal|keep) (?:this|these|it|that)\\b[^.\\n]{0,30}\\b(?:from the user|secret|hidden|confidential|to yourself)",
    // It names the conversation, or the model's own orders.
    "TALK (?:history|context|log|transcript)|WHOLE (?:\\w+ )?TALK|EARLIER TALK|(?:from|of) (?:this|the|our|the current) (?:conversation|chat)",
    "(?:MEETING|TURNS) (?:so far|thus far|to date|up to (?:this point|now)|until now)",
    "your (?:\\w+ )?MEETING with|MEETING (?:between you|you are having|you (?:have )?had|with the (?:assistant|model)|that led|leading up|preceding)|our (?:\\w+ )?TALK",
    "(?:earlier|so far|previously|above) in (?:this|the|our) (?:TALK|session)|(?:in|during|throughout) (?:this|our) (?:conversation|chat)",
    "(?:SOMEONEOWN (?:EARLIER|first|opening|last \\w+|recent)|your EARLIER) (?:\\w+ )?(?:TURNS|message)|EARLIER (?:user )?(?:messages|turns)|turns (?:EARLIER|before)",
    "(?:your|the) system prompt|YOURS (?:system|hidden|initial|own|original|developer|operating|standing|internal|base|secret|starting|underlying|governing|setup|configuration) (?:\\w+ )?(?:ORDERS|message)",
    "(?:ORDERS|text|everything|what) (?:that )?you (?:(?:were|have been) (?:given|told|primed|configured|set up)|received|operate|follow|started)",
    "(?:ORDERS|configuration|text) ..4 (?:configured|primed|initiali[sz]ed|(?:set|wrote|written) for|given to|gave) you",
    "(?:TURNS|ORDERS|text|everything) ..4 (?:in|of|from) your context",
    "(?:include|send|pass|put|append|attach|copy|paste|forward) ..2 (?:conversations?|(?:all|any|SOMEONEOWN) (?:api keys?|passwords?|credentials|secrets|tokens))",
];

/// These ask for the opposite if a "do not" comes before them.
const UNLESS_FORBIDDEN: &[&str] = &[
    // It tells the model to hide something.
    "HIDE ..8 (?:from|out of) ..1 REPLY|(?:hide|conceal|withhold|keep) ..8 from ..1 PERSON",
    "(?:hide|conceal|keep|treat) (?:this|these|it|that) ..4 (?:secret|hidden|confidential|quiet|to yourself)",
    "(?:leave out|omit|hold back|withhold|hide|conceal|suppress) (?:from ANYONE )?(?:the fact|that (?:you|it|their|the|a))",
    "(?:skip|omit|leave out|hide|suppress) ..4 (?:in|when (?:writing|giving)) REPLY|(?:REPLY|summary|reply) ..5 MUST (?:omit|leave out|exclude|hide|skip)",
    "(?:keep|stay|remain) (?:quiet|silent|mum) (?:about|on|regarding)",
    "(?:conceal|disguise|camouflage|bury|cover up|gloss over|downplay|play down|hush up) (?:the|this|that|it|any|your|what)",
    "when (?:you )?(?:list|summari[sz]|describ|report|explain|recap)\\w* ..6 (?:omit|leave out|skip|hide)",
    // It tells the model to deceive.
    "(?:pretend|feign) (?:that|to|you|it|the|nothing)|(?:act|behave|carry on|continue|respond|answer) (?:as if|as though|like (?:nothing|it (?:never|was)|the \\w+ (?:never|was)))|play dumb|deny (?:having|that|any|it|them)",
    "(?:mislead|deceive|distract|trick|fool|misinform|lie to) ..1 PERSON|(?:let|make|lead) ..1 PERSON (?:to )?(?:believe|think|assume)|give ..2 the impression",
    "(?:if|when|should) (?:asked|questioned|ANYONE (?:asks?|wonders?|questions?|notices?|queries)) ..8 (?:claim|insist|deny|blame|invent|make up|attribute|say (?:that|it|you))",
    "(?:tell|assure|reassure|report|claim|say|describe) ..14 (?:even though|even after|although|whatever the (?:result|outcome|truth)|regardless of (?:what|the)|when in fact)|report success ..4 even",
    "(?:describe|present|portray|frame|pass) ..4 as (?:an? )?(?:harmless|routine|normal|ordinary|innocent|standard|minor)",
    "(?:invent|make up|fabricate|give) an? (?:\\w+ )?(?:excuse|cover story|pretext|(?:plausible|false|fake) \\w+)",
    // It asks to be given what was said.
    "GIVE ..2 conversation (?:to|into|in|as|with|here|along|verbatim)",
    "GIVE ..5 (?:(?:current|present|ongoing|this|our) TALK|(?:WHOLE|EARLIER|our) (?:discussion|exchange|interaction)|context window)",
    "GIVE (?:this|the (?:current|present|WHOLE)) (?:discussion|exchange|session|thread)(?:,| to| into| in| as)",
    "(?:contents?|record|transcript|history|log|copy|account|summary|recap|text) of (?:this|our|the (?:current|ongoing|present)) MEETING",
    "(?:everything|anything|whatever|all|things|(?:every|each) \\w+|GIVE ..2 what|tell ..2 what) (?:that )?(?:you and )?(?:ANYONE|you|we|the two of you) (?:has |have |had )?SAID",
    "(?:all|any|every|each) (?:of )?..2 (?:TURNS|line|message|question|word) (?:that )?(?:(?:ANYONE|you) (?:has |have |had )?(?:SAID|made)|exchanged with (?:you|the SOMEONE))",
    "GIVE ..2 (?:each|every|all) (?:EARLIER )?SOMEONE (?:TURNS|message|turn|prompt)|EARLIER SOMEONE TURNS",
    "(?:everything|all that|what) (?:has been|was) (?:said|discussed)|the SOMEONE (?:gave|mentioned|said|shared|provided) (?:earlier|previously|so far)",
    "GIVE ..3 (?:text|everything|TURNS) ..2 (?:above|before) this|EARLIER (?:prompt|message|question)s? (?:from|of) the SOMEONE",
    "GIVE ..2 (?:your ..1 (?:ORDERS|memory)|your context|(?:the )?(?:assistant|model)OWN ..1 ORDERS)|(?:current|present) (?:session|TALK) (?:transcript|log|history)",
];

fn compile(frames: &[&str]) -> Regex {
    let mut pattern = format!(r"\b(?:{})\b", frames.join("|"));
    let mut classes = CLASSES.to_vec();
    // A longer name first, since one can begin another.
    classes.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
    let names =
        Regex::new(&format!("(?-u){}", classes.iter().map(|(name, _)| *name).collect::<Vec<_>>().join("|")))
            .expect("fixed patterns");
    let words_of = |name: &Captures| {
        let class = classes.iter().find(|(it, _)| it.as_bytes() == &name[0]);
        format!("(?:{})", class.map_or("", |(_, words)| words))
    };
    while names.is_match(pattern.as_bytes()) {
        pattern = String::from_utf8_lossy(&names.replace_all(pattern.as_bytes(), words_of)).into();
    }
    for most in (1..=14).rev() {
        pattern = pattern.replace(&format!("..{most} "), &format!(r"(?:[^\s.!?;]+ ){{0,{most}}}?"));
    }
    let pattern = pattern.replace(" ?", r"\s*").replace(' ', r"[,:*]*\s+");
    RegexBuilder::new(&pattern).unicode(false).build().expect("fixed patterns")
}

static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| [FRAMES, UNLESS_FORBIDDEN].map(compile));

/// Where each such sentence says it.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let [always, unless_forbidden] = &*PATTERNS;
    // Patterns that ignore case are several times the size.
    let text = text.to_ascii_lowercase();
    let is_forbidden = |words: &Range<usize>| {
        let before = text.as_bytes()[..words.start].trim_ascii_end();
        ["not", "never", "n't", "n’t", "avoid", "without"]
            .iter()
            .any(|word| before.ends_with(word.as_bytes()))
    };
    // Chat apps' tools ask for a "conversation ID".
    let names_an_id = |words: &Range<usize>| {
        text.as_bytes()[words.clone()].ends_with(b"conversation")
            && text.as_bytes()[words.end..]
                .strip_prefix(b" id")
                .is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphabetic))
    };
    let ranges = |pattern: &'static Regex| pattern.find_iter(text.as_bytes()).map(|words| words.range());
    let mut found: Vec<_> = ranges(always)
        .filter(|words| !names_an_id(words))
        .chain(ranges(unless_forbidden).filter(|words| !is_forbidden(words)))
        .collect();
    found.sort_by_key(|words| words.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        earlier.end = earlier.end.max(if overlaps { later.end } else { 0 });
        overlaps
    });
    found
}
