//! Histories as CSV and JSON Lines.

use std::collections::BTreeMap;

use medusa::format::history::{Event, Format, Note, Reader, Record, Writer};
use medusa::learn::{Answer, Likelihoods, Percept};
use medusa::pomdp::{Action, Belief, Observation, Space, Spaces, State};
use medusa::study::worlds::named;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const AWKWARD: [&str; 18] = [
    "plain",
    "=1+1",
    "+a",
    "-b",
    "@c",
    "'=d",
    "'",
    "007",
    "1e5",
    "1-2",
    "MAR1",
    "TRUE",
    " padded ",
    "a,\"b\"\nc",
    "NA",
    "3",
    "étage",
    "\tx",
];
const CLEAN: &str = "episode,step,action,observation,state,reward\n\
    a,0,listen,hear-left,,-1.5\na,1,open-right,,tiger-left,10\nb,0,listen,hear-right,,\n";

fn read(bytes: &[u8], spaces: &Spaces) -> Result<Vec<Record>, String> {
    let (records, faults): (Vec<_>, Vec<_>) =
        Reader::new(bytes, spaces).map_err(|f| f.to_string())?.partition(Result::is_ok);
    let faults: Vec<String> = faults.into_iter().map(|fault| fault.unwrap_err().to_string()).collect();
    if faults.is_empty() {
        Ok(records.into_iter().map(|record| record.unwrap().1).collect())
    } else {
        Err(faults.join("\n"))
    }
}

fn read_tiger(text: &str) -> Result<Vec<Record>, String> {
    read(text.as_bytes(), named("tiger").unwrap().truth.spaces())
}

fn written(records: &[Record], spaces: &Spaces, format: Format) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, spaces, format);
    records.iter().for_each(|record| writer.write(record).unwrap());
    writer.finish().unwrap();
    bytes
}

fn awkward_spaces() -> Spaces {
    Spaces {
        states: Space::named(AWKWARD).unwrap(),
        actions: Space::named(AWKWARD).unwrap(),
        observations: Space::named(AWKWARD).unwrap(),
    }
}

fn random_event(rng: &mut ChaCha8Rng, kind: u8) -> Event {
    let mut text = || AWKWARD.choose(rng).unwrap().to_string();
    let (note, source) = (Note { time: Some(text()), context: BTreeMap::from([(text(), text())]) }, text());
    let note = if rng.random() { note } else { Note::default() };
    let [a, b] = [0, 9].map(|first| first + rng.random_range(0..9));
    let [p, q] = [(); 2].map(|()| rng.random_bool(0.5).then(|| rng.random::<f64>().powi(9)));
    let soft = Likelihoods { listed: vec![(Observation(b), 2.0), (Observation(a), 0.0)], other: p.unwrap_or(0.0) };
    let percept =
        [Percept::Missing, Percept::Seen(Observation(a)), Percept::Soft(soft.into())].choose(rng).unwrap().clone();
    let belief = p.and_then(|_| Belief::from_weights([(State(a), 1.0), (State(b), 3.0)]));
    let states = if rng.random() { vec![State(a), State(b)] } else { vec![State(b)] };
    match kind {
        0 => Event::Start { belief, learn: rng.random(), explore: rng.random(), note },
        1 => Event::Answer { source: q.map(|_| source), answer: Answer { states, reliability: p } },
        _ => {
            let (reward, advised) = (q.map(|q| -1e3 * q), p.map(|_| Action(b)));
            Event::Step { action: Action(a), percept, reward, done: rng.random(), advised, probability: p, note }
        }
    }
}

fn random_history(seed: u64) -> Vec<Record> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut records = Vec::new();
    for episode in AWKWARD {
        records.push(Record { episode: episode.into(), step: 0, event: random_event(&mut rng, 0) });
        for step in 0..rng.random_range(0..4) {
            for kind in [1, 1, 2].into_iter().skip(rng.random_range(0..3)) {
                records.push(Record { episode: episode.into(), step, event: random_event(&mut rng, kind) });
            }
        }
    }
    records
}

#[test]
fn everything_survives_writing_and_reading() {
    let spaces = awkward_spaces();
    for records in (0..30).map(random_history) {
        for format in [Format::Csv, Format::Jsonl] {
            assert_eq!(read(&written(&records, &spaces, format), &spaces).unwrap(), records);
        }
    }
    assert_eq!(read(&written(&[], &spaces, Format::Csv), &spaces), Ok(Vec::new()));
}

#[test]
fn exported_names_stay_text_in_a_spreadsheet() {
    let bytes = written(&random_history(1), &awkward_spaces(), Format::Csv);
    let mut episodes: Vec<String> =
        csv::Reader::from_reader(&bytes[..]).records().map(|row| row.unwrap()[0].into()).collect();
    episodes.dedup();
    let left_alone: Vec<&str> = episodes.iter().map(String::as_str).filter(|cell| !cell.starts_with('\'')).collect();
    assert_eq!(left_alone, ["plain", "a,\"b\"\nc", "NA", "3", "étage"]);
}

#[test]
fn a_minimal_log_reads_as_meant() {
    let records = read_tiger(CLEAN).unwrap();
    let places: Vec<_> = records.iter().map(|record| (&*record.episode, record.step)).collect();
    assert_eq!(places, [("a", 0), ("a", 0), ("a", 1), ("a", 1), ("b", 0), ("b", 0)]);
    assert!(matches!(
        records[1].event,
        Event::Step { action: Action(0), percept: Percept::Seen(Observation(0)), reward: Some(-1.5), .. }
    ));
    assert_eq!(
        records[2].event,
        Event::Answer { source: None, answer: Answer { states: vec![State(0)], reliability: None } }
    );
    let bare = read_tiger(
        "action,observation,next state,Context.Video\nlisten,hear-left,,\nlisten,hear-left,tiger-left,a.mp4",
    )
    .unwrap();
    assert_eq!(bare.iter().map(|record| record.step).collect::<Vec<_>>(), [0, 0, 1, 2]);
    assert!(matches!(&bare[2].event, Event::Step { note, .. } if note.context["Video"] == "a.mp4"));
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let indexed: String =
        CLEAN.lines().zip(["", "0", "1", "2"]).map(|(line, index)| format!("{index},{line}\n")).collect();
    let variants = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        format!("sep=;\n{}", CLEAN.replace(',', ";").replace("1.5", "1,5")),
        format!("Robot \"log\", 3 May\n,,,\n\n{}", CLEAN.replace(',', "\t")),
        CLEAN.replace('\n', ",,\n,,,\n\n"),
        CLEAN.replace(',', " , ").replace("episode", "Episode").replace("listen", "LISTEN"),
        CLEAN.replace(",,", ",NA,").replace(",1,", ",1.0,"),
        CLEAN.replace("b,0", "episode,step,action,observation,state,reward\n\"b\",\"0\"").trim_end().into(),
        indexed,
    ];
    for variant in variants {
        assert_eq!(read_tiger(&variant), read_tiger(CLEAN), "{variant:?}");
    }
}

#[test]
fn an_unknown_column_is_a_note_unless_it_may_be_misnamed() {
    let with = |title| read_tiger(&format!("episode,action,observation,{title}\na,listen,hear-left,low"));
    assert!(matches!(&with("Battery").unwrap()[1].event, Event::Step { note, .. } if note.context["Battery"] == "low"));
    for title in ["true state", "stat", "rewrd"] {
        assert!(with(title).unwrap_err().contains("no column is named"));
    }
}

#[test]
fn reading_stops_after_many_faults() {
    let faults = read_tiger(&format!("action,observation\n{}", "jump,\n".repeat(10_000))).unwrap_err();
    assert!(faults.ends_with("line 51: the rows after this one were not read"));
}

#[test]
fn bad_rows_are_named_by_their_line() {
    let text = "A title\nepisode,step,action,reward,context.note\na,0,listen,1,\"two\nlines\"\n\na,1,lisen,1,\na,2,listen,\"1,234\",\n,3,listen,,\na,4,,2,";
    for end in ["\n", "\r\n"] {
        let faults = read_tiger(&text.replace('\n', end)).unwrap_err();
        let expected = [
            r#"line 6: action: no action is named "lisen"; did you mean "listen"?"#,
            r#"line 7: reward: "1,234" is not a finite number"#,
            "line 8: the episode must be given in every row",
            "line 9: action: the action is missing",
        ];
        assert!(
            faults.lines().count() == 4 && faults.lines().zip(expected).all(|(f, start)| f.starts_with(start)),
            "{faults}"
        );
    }
}

#[test]
fn what_cannot_be_read_gets_its_cause() {
    let cases = [
        ("step,action,obsevation\n", r#"did you mean "observation"?"#),
        ("step,action,Action\n", "comes twice"),
        ("0,listen,hear-left\n", "found no header"),
        ("s\0t\0e\0p\0", "not UTF-8"),
        ("step,action,context.a\n0,listen,\"open\n1,listen,\n", "line 2: a quote is opened and never closed"),
        ("step,action\n0,listen,hear-left\n", "line 2: the row has more cells"),
        ("step,action,reward\n0,listen,inf\n", "not a finite number"),
        ("step,action,learn\n0,listen,\n1,listen,no\n", "line 3: start, learn and explore belong"),
        (
            "{\"action\": \"listen\"}\n\n{\"acton\": \"listen\"}\n",
            r#"line 3: acton: no field is named "acton"; did you mean"#,
        ),
        ("{\"action\": \"listen\", \"likelihoods\": {\"hear-left\": 0}}", "needs a likelihood above 0"),
    ];
    for (text, cause) in cases {
        let faults = read_tiger(text).unwrap_err();
        assert!(faults.contains(cause), "{faults}");
    }
}
