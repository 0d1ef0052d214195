//! Histories as CSV and JSON Lines.

use std::collections::BTreeMap;

use medusa::format::history::{Event, Format, Note, Reader, Record, Start, Writer};
use medusa::learn::{Answer, Likelihoods, Mission, Percept, Readings};
use medusa::pomdp::{Action, Belief, Observation, Reading, RewardRule, Sensor, Space, Spaces, State, Task, TaskRule};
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
    "\tx\0",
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

/// The sensors in odd places have outcomes, and the others give numbers.
fn awkward_spaces() -> Spaces {
    let sensor = |(at, name): (usize, &str)| Sensor {
        name: name.into(),
        outcomes: (at % 2 == 1).then(|| Space::named(AWKWARD).unwrap()),
    };
    Spaces {
        sensors: AWKWARD
            .into_iter()
            .chain(["state", "Start Time", "date", "context.x"])
            .enumerate()
            .map(sensor)
            .collect(),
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
    let reading =
        |at: usize| (at, if at % 2 == 1 { Reading::Outcome(b) } else { Reading::Number(p.unwrap_or(7.0) - 1.0) });
    let values =
        (0..22).step_by(if q.is_some() { 2 } else { 1 }).filter(|&at| at == 0 || rng.random()).map(reading).collect();
    let read = Percept::Read(Readings { values, observation: q.map(|_| Observation(a)) }.into());
    let percept = [Percept::Missing, Percept::Seen(Observation(a)), Percept::Soft(soft.into()), read]
        .choose(rng)
        .unwrap()
        .clone();
    let belief = p.and_then(|_| Belief::from_weights([(State(a), 1.0), (State(b), 3.0)]));
    let states = if rng.random() { vec![State(a), State(b)] } else { vec![State(b)] };
    match kind {
        0 => {
            let (seen, [learn, explore, dated]) = (q.map(|_| (Action(a), Observation(b))), rng.random::<[bool; 3]>());
            let rule =
                RewardRule { action: q.map(|_| Action(a)), next: Some(State(b)), reward: -2.5, ..Default::default() };
            let task = p.map(|_| Task { rules: vec![TaskRule { rule, done: learn }] }.into());
            let mission = Mission { unit: explore.then(|| source.into()), task };
            Event::Start(Start { belief, seen, learn, explore, dated, mission, note })
        }
        1 if rng.random_bool(0.3) => {
            Event::Answer { source: Some(source), answer: Answer { reliability: p, ..Answer::action(Action(a)) } }
        }
        1 => Event::Answer { source: q.map(|_| source), answer: Answer { states, action: None, reliability: p } },
        _ => {
            let (reward, advised) = (q.map(|q| -1e3 * q), p.map(|_| Action(b)));
            Event::Step {
                action: Action(a),
                percept,
                reward,
                done: rng.random(),
                advised,
                probability: p,
                overall: q.map(|_| b.into()),
                note,
            }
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
        Event::Answer { source: None, answer: Answer { states: vec![State(0)], action: None, reliability: None } }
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
        format!("Here is the log:\n```csv\n{CLEAN}```"),
        format!("~~~\n{CLEAN}~~~\n").replace('\n', "\r\n"),
        indexed,
    ];
    for variant in variants {
        assert_eq!(read_tiger(&variant), read_tiger(CLEAN), "{variant:?}");
    }
}

#[test]
fn a_byte_order_mark_tells_the_encoding() {
    let spaces = named("tiger").unwrap().truth.spaces().clone();
    let marked = format!("\u{feff}{}", CLEAN.replace(',', "\t").replace('\n', "\r\n"));
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(read(&marked.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>(), &spaces), read_tiger(CLEAN));
    }
    for latin1 in
        [&b"action,observation\n\xe9coute,\n"[..], b"action,observation,caf\xe9\n", b"{\"action\": \"\xe9\"}\n"]
    {
        assert!(read(latin1, &spaces).unwrap_err().contains("bytes that are not UTF-8 text"));
    }
}

#[test]
fn names_match_in_any_normal_form_and_case() {
    let with = |name| read(format!("action,observation\n{name},\n").as_bytes(), &awkward_spaces()).unwrap();
    assert_eq!([with("e\u{301}tage"), with("E\u{301}TAGE")], [with("\u{e9}tage"), with("\u{e9}tage")]);
}

#[test]
fn a_json_array_reads_like_json_lines() {
    let (spaces, records) = (awkward_spaces(), random_history(2));
    let lines = String::from_utf8(written(&records, &spaces, Format::Jsonl)).unwrap();
    assert_eq!(read(format!("[\n{}\n]", lines.trim_end().replace('\n', ",\n")).as_bytes(), &spaces), Ok(records));
    assert!(
        read_tiger("[\n{\"action\": \"listen\"},\n{\"action\": \"jump\"}]").unwrap_err().starts_with("line 3: action")
    );
}

#[test]
fn a_file_cut_off_anywhere_gives_no_step_that_it_lacks() {
    let spaces = Spaces { observations: Space::named(["1", "12"]).unwrap(), ..awkward_spaces() };
    let lines = "{\"action\": \"plain\", \"observation\": \"12\"}\n".repeat(2);
    for whole in [
        "step,action,observation\n0,plain,12\n1,plain,12\n",
        "action,observation,state\nplain,12,\nplain,12,\n",
        &lines,
    ] {
        let all = read(whole.as_bytes(), &spaces).unwrap();
        for length in whole.find('\n').unwrap()..whole.len() {
            match read(&whole.as_bytes()[..length], &spaces) {
                Ok(records) => assert!(all.starts_with(&records), "{:?}", &whole[..length]),
                Err(faults) => assert!(faults.contains("cut off"), "{faults}"),
            }
        }
        assert_eq!(read(whole.trim_end().as_bytes(), &spaces), Ok(all));
    }
}

#[test]
fn a_step_has_at_most_32_sources() {
    let rows =
        |count| (0..count).fold("step,state,source\n".to_owned(), |file, at| file + &format!("0,tiger-left,s{at}\n"));
    assert_eq!(read_tiger(&(rows(32) + "0,tiger-right,s0\n")).unwrap().len(), 34);
    assert_eq!(read_tiger(&rows(33)).unwrap_err(), "line 34: source: at most 32 sources may answer for one step");
}

#[test]
fn an_unknown_column_is_a_note_unless_it_may_be_misnamed() {
    let with = |title| read_tiger(&format!("episode,action,observation,{title}\na,listen,hear-left,low"));
    assert!(matches!(&with("Battery").unwrap()[1].event, Event::Step { note, .. } if note.context["Battery"] == "low"));
    for title in ["note", "Date", "comment", "site"] {
        assert!(matches!(&with(title).unwrap()[1].event, Event::Step { note, .. } if note.context[title] == "low"));
    }
    assert!(read_tiger("action,observation,notes\nlisten,hear-left,low\n").is_ok());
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
        ("s\0t\0e\0p\0", "expected CSV text in UTF-8"),
        ("step,action,context.a\n0,listen,\"open\n1,listen,\n", "line 2: a quote is opened and never closed"),
        ("step,action\n0,listen,hear-left\n", "line 2: the row has more cells"),
        ("episode,action\na,listen\nExported on 3 May\n", r#"line 3: "Exported on 3 May" is not a row"#),
        ("```json\n{\"action\": \"listen\"}\n```\n", "a Markdown code fence"),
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

/// With a bumper that has outcomes, and a range finder.
fn corridor_spaces() -> Spaces {
    medusa::format::read_model(include_str!("samples/corridor.json")).unwrap().spaces().clone()
}

#[test]
fn each_sensor_has_a_column() {
    let read = |text: &str| read(text.as_bytes(), &corridor_spaces());
    let clean = read(
        r#"{"episode": 1, "unit": 7, "action": "move", "readings": {"range": 1.5, "bumper": "clear"}}
        {"episode": 1, "action": "move", "readings": {"bumper": "hit"}}
        {"episode": 1, "action": "move", "oracle_action": "wait"}"#,
    );
    assert_eq!(clean.as_ref().unwrap().len(), 5);
    let with = |readings: &str| read(&format!(r#"{{"action": "move", "readings": {{{readings}}}}}"#));
    assert_eq!(with(r#""range": null, "bumper": "hit""#).unwrap(), with(r#""bumper": "hit""#).unwrap());
    assert_eq!(with(r#""range": null"#).unwrap(), with("").unwrap());
    assert!(with(r#""rnge": null"#).unwrap_err().contains(r#"did you mean "range"?"#));
    for sheet in [
        "episode,unit,action,range,bumper,oracle_action\n1,7,move,1.5,clear,\n1,7,move,,hit,\n1,7,move,,,wait\n",
        "Log\nEpisode;Readings.Range; BUMPER ;Action;Oracle action;Unit\n1;1,5;Clear;move;;\n1;NA;hit;move;;7\n1;;NA;move;WAIT;",
    ] {
        assert_eq!(read(sheet), clean, "{sheet}");
    }
    for (text, cause) in [
        ("episode,action,bumper,rnge\n", r#"did you mean "range"?"#),
        ("episode,action,bumper,readings.sonar\n", "no column is named"),
        ("action,range,readings.range\n", "comes twice"),
        ("action,range\nmove,far\n", r#"line 2: range: "far" is not a finite number"#),
        ("action,bumper\nmove,hot\n", r#"did you mean "hit"?"#),
        ("action,bumper\nmove,cle", "cut off"),
        ("unit,action\na,move\nb,move\n", r#"line 3: unit: episode "log" belongs to "a""#),
        ("state,oracle_action\nnear,wait\n", "line 2: oracle_action: a source gives a state or an action"),
        ("step,oracle_action\n0,jump\n", "line 2: oracle_action: no action is named"),
    ] {
        let faults = read(text).unwrap_err();
        assert!(faults.contains(cause), "{faults}");
    }
}
