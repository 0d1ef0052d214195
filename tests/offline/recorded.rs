//! Logs as they are kept: dated, with gaps, with no actions, in any order.

use medusa::format::history::Conventions;
use medusa::format::read_model;
use medusa::learn::{Fact, Log, Percept};
use medusa::pomdp::Model;
use medusa::study::Recorded;

/// With the actions `wait` and `look`, or only the first few.
fn model(actions: &str) -> Model {
    let preamble = format!("discount: 0.9\nvalues: reward\nstates: ok bad\nactions: {actions}\nobservations: lo hi\n");
    read_model(&(preamble + "T: * identity\nO: *\n0.8 0.2\n0.3 0.7\n")).unwrap()
}

fn recorded(model: &Model, file: &str, step_length: Option<&str>) -> Result<Recorded, String> {
    let conventions = Conventions::of(model, step_length, Some("wait")).map_err(|fault| fault.to_string())?;
    Recorded::read(file.as_bytes(), model.spaces(), conventions).map_err(|faults| faults.to_string())
}

/// The facts in short: an episode's id, with `*` if it is dated and any observation of its start;
/// then for each step its observation, or `.`; and a state in brackets.
fn facts(file: &str, step_length: Option<&str>) -> String {
    let model = model("wait look");
    let (recorded, spaces) = (recorded(&model, file, step_length).unwrap(), model.spaces());
    let word = |entry: medusa::learn::Entry| match entry.fact {
        Fact::Start { seen, dated, .. } => {
            let seen = seen.map(|seen| format!(":{}", spaces.observations.name(seen.1))).unwrap_or_default();
            format!("{}{}{seen}", recorded.episodes[&entry.episode].id, if dated { "*" } else { "" })
        }
        Fact::Step { percept: Percept::Seen(seen), .. } => spaces.observations.name(seen).into(),
        Fact::Answer { answer, .. } => format!("({})", spaces.states.name(answer.unwrap().states[0])),
        _ => ".".into(),
    };
    recorded.log.entries(1..=u64::MAX).unwrap().into_iter().map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn gaps_are_filled_however_dates_are_written() {
    for [first, second, third] in [
        ["2024-01-31", "2024-02-29", "2024-05-30"],
        ["2024-01", "2024-02", "2024-05"],
        ["31/01/2024", "29/02/2024", "30/05/2024"],
        ["1/31/24 9:05 AM", "2/29/24 1:00 PM", "5/30/24"],
        ["01.02.2024", "01.03.2024 08:00", "01.06.2024"],
        ["31-Jan-24", "29-Feb-24", "30-May-24"],
        ["January 31, 2024", "February 29, 2024", "May 30, 2024"],
        ["2024-01-31T10:00:00Z", "2024-02-29T10:00:00.5+01:00", "2024/05/30 10:00:00"],
    ] {
        let file =
            format!("Date;action;observation\n{third};look;hi\n{first};look;lo\n{second};look;lo\n{first};look;lo\n");
        assert_eq!(facts(&file, Some("1 month")), "log* lo lo . . hi", "{first}");
    }
    let ages = "episode,time,state\na,0,ok\na,1.02,bad\nb,0,ok\nb,0.5,ok\n";
    assert_eq!(facts(ages, Some("0.5")), "a (ok) . . (bad) b (ok) . (ok)");
    assert_eq!(facts("start_time,time,action\n0,3,look\n", Some("1")), "log* . . .");
}

#[test]
fn rows_in_one_step_follow_one_another_with_a_warning() {
    let file = "time,action,observation\n1,look,lo\n1,look,hi\n4,look,lo\n";
    assert_eq!(facts(file, Some("1")), "log* lo hi . lo");
    assert_eq!(recorded(&model("wait look"), file, Some("1")).unwrap().warnings[0].place.line, Some(3));
}

#[test]
fn what_cannot_be_placed_in_time_is_refused() {
    for (rows, length, cause) in [
        ("01/02/2024,look\n03/02/2024,look", "1 day", "line 2: \"01/02/2024\" may have its day or its month first"),
        ("2024-01-01,look\nsoon,look", "1 day", "line 3: \"soon\" is not a time"),
        ("2024-01-01,look\n,look", "1 day", "line 3: time: with a step length, every row needs a time"),
        ("2024-01-01,look", "7", "needs a unit"),
        ("1,look", "week", "must be one too"),
        ("1,look", "0", "not a positive length"),
        ("2024-01-01,look\n2025-01-01,look", "1s", "use a longer step length"),
    ] {
        let refusal = recorded(&model("wait look"), &format!("time,action\n{rows}\n"), Some(length)).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_log_may_name_no_actions_and_observe_its_start() {
    assert_eq!(facts("observation\nlo\nNA\nhi\n", None), "log lo . hi");
    assert_eq!(facts("observation,state\nlo,\nhi,bad\n", None), "log lo hi (bad)");
    assert_eq!(facts("date,observation\n2024-01-01,lo\n2024-01-15,hi\n", Some("week")), "log*:lo . hi");
    assert_eq!(facts("action,observation,state\n,hi,bad\nlook,lo,\n", None), "log:hi (bad) lo");
    assert_eq!(facts("start_observation,action,observation\nhi,look,lo\n", None), "log:hi lo");
    let read = |model: Model| {
        Recorded::read(&b"observation\nlo\n"[..], model.spaces(), Conventions::of(&model, None, None).unwrap())
    };
    assert_eq!(read(model("wait")).unwrap().steps, 1);
    assert!(read(model("wait look")).unwrap_err().to_string().contains("name the idle action"));
}

#[test]
fn times_decide_what_is_earlier() {
    let with =
        |rows: &str| facts(&format!("episode,time,observation\n{}\n", rows.replace(' ', "\n").replace('_', " ")), None);
    assert_eq!(with("b,4,hi a,2,hi b,3,lo a,1,lo"), "a* lo hi b* lo hi");
    assert_eq!(with("a,2,lo a,1,hi a,1,lo"), "a* lo hi lo", "the newest is first");
    assert_eq!(with("b,1,hi b,9,hi a,0,lo a,8,lo"), "b hi hi a lo lo", "they ran side by side");
    assert_eq!(with("b,tuesday,hi a,monday,lo"), "b hi a lo");
    assert_eq!(
        with("a,2024-10-27_02:50,lo a,2024-10-27_02:10,hi a,2024-10-27_02:30,lo"),
        "a* lo hi lo",
        "summer time ended"
    );
    let exported = "episode,chronological,overall_step,observation\nb,yes,1,hi\nb,,3,hi\na,yes,0,lo\na,,2,lo\n";
    assert_eq!(facts(exported, None), "a* lo b* hi lo hi");
}

#[test]
fn a_dated_log_of_readings_has_a_step_for_each() {
    let model = read_model(include_str!("samples/corridor.json")).unwrap();
    let recorded = recorded(&model, "time,range\n1,2.5\n2,2.25\n4,1\n", Some("1")).unwrap();
    assert!(recorded.steps == 4 && recorded.warnings.is_empty(), "{recorded:?}");
}
