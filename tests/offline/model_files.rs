//! `.pomdp` and POMDPX files.

use medusa::format::{pomdp, read_model, read_model_file, text};
use medusa::pomdp::{Action, Draft, Model, Space, State};
use rand::{RngExt, SeedableRng};

use crate::models::{DOOR, TIGER, check_refusals, random, read};

const HEAD: &str = "discount: 0.9\nstates: a b c\nactions: go stay\nobservations: x y\n";
const BODY: &str = "T: * identity\nO: * uniform\n";

fn with(extra: &str) -> String {
    format!("{HEAD}{BODY}{extra}")
}

fn start(model: &Model) -> Vec<f64> {
    model.spaces().states.iter().map(|state| model.start().probability(state)).collect()
}

fn written(model: &Model) -> String {
    let mut bytes = Vec::new();
    pomdp::write(model, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn assert_same(a: &Model, b: &Model) {
    assert_eq!((a.spaces(), a.discount(), a.rewards()), (b.spaces(), b.discount(), b.rewards()));
    assert_eq!((a.transitions(), a.observations()), (b.transitions(), b.observations()));
    assert!(start(a).iter().zip(start(b)).all(|(a, b)| (a - b).abs() < 1e-15));
}

#[test]
fn every_form_of_a_row_reads_alike() {
    let expected = read(&with("start: 0.25 0 0.75\nT: go : b : b 0\nT: go : b : a 0.25\nT: go : b : c 0.75"));
    assert_eq!(expected.transitions().row(1).collect::<Vec<_>>(), [(0, 0.25), (2, 0.75)]);
    for form in [
        "T: go : b\n.25 0 7.5e-1",
        "T:0:1 +0.25 0.0 0.75",
        "T: go : b reset",
        "T: go\n1 0 0\n0.25 0 0.75\n0 0 1",
        "T: go : b : * 0.25\nT: go : b : c : 0.75\nT: * : b : b 1\nT: go : b : b 0",
        "T: * : * : a 0.25\nT: stay identity\nT: go : a : a 1\nT: go : c 0 0 1\nT: go : b : c 0.75\nT: go : b : b 0",
    ] {
        assert_eq!(read(&with(&format!("{form}\nstart: 0.25 0 0.75"))), expected, "{form}");
    }
}

#[test]
fn later_entries_override_earlier_ones_whatever_their_wildcards() {
    let rng = &mut rand_chacha::ChaCha8Rng::seed_from_u64(3);
    for _ in 0..200 {
        let (mut text, mut dense) = (with("O: * : * : * 0\n"), [[[0.0; 2]; 3]; 2]);
        for _ in 0..rng.random_range(1..12) {
            let picks = [2, 3, 2].map(|count| rng.random_bool(0.6).then(|| rng.random_range(0..count)));
            let [a, s, z] = picks.map(|pick| pick.map_or("*".into(), |index: usize| index.to_string()));
            let p = [0.0, 0.25, 0.5][rng.random_range(0..3)];
            text += &format!("O: {a} : {s} : {z} {p}\n");
            let cells = (0..12).map(|cell| [cell / 6, cell / 2 % 3, cell % 2]);
            for [a, s, z] in cells.filter(|cell| (0..3).all(|axis| picks[axis].is_none_or(|pick| pick == cell[axis]))) {
                dense[a][s][z] = p;
            }
        }
        // Topping up each row's second cell leaves the first as the entries set it.
        (0..6).for_each(|row| {
            text += &format!("O: {} : {} : 1 {}\n", row / 3, row % 3, 1.0 - dense[row / 3][row % 3][0])
        });
        let model = read(&text);
        assert!((0..6).all(|row| model.observations().probability(row, 0) == dense[row / 3][row % 3][0]), "{text}");
    }
}

#[test]
fn every_form_of_start_is_read() {
    let third = 1.0 / 3.0;
    for (line, expected) in [
        ("", [third; 3]),
        ("start: uniform", [third; 3]),
        ("start:\n0.5 0.25\n0.25", [0.5, 0.25, 0.25]),
        ("start: b", [0.0, 1.0, 0.0]),
        ("start: 2", [0.0, 0.0, 1.0]),
        ("start: a c", [0.5, 0.0, 0.5]),
        ("start include: a 1", [0.5, 0.5, 0.0]),
        ("start exclude: a", [0.0, 0.5, 0.5]),
    ] {
        assert_eq!(start(&read(&format!("{line}\n{HEAD}{BODY}"))), expected, "{line}");
        assert_eq!(start(&read(&format!("{HEAD}{line}\n{BODY}"))), expected, "{line}");
    }
}

#[test]
fn rewards_may_depend_on_the_outcome_and_be_costs() {
    let rewards = |extra| read(&with(extra)).expected_rewards(Action(0)).to_vec();
    assert_eq!(rewards("R: go : * : * : * 1\nR: * : b : * : y : 5"), [1.0, 3.0, 1.0]);
    assert_eq!(rewards("R: go : * : * : * 1\nR: go : a : a\n0 4"), [2.0, 1.0, 1.0]);
    assert_eq!(rewards("R: go : *\n1 3\n5 7\n0 0"), [2.0, 6.0, 0.0]);
    assert_eq!(rewards("R: go : * : c : * 2\nvalues: cost"), [0.0, 0.0, -2.0]);
}

#[test]
fn digits_are_names_once_any_name_is_digits() {
    for (names, place) in [("1 2", 0), ("2 1", 1)] {
        let text = format!(
            "discount: 0.9\nstates: {names}\nactions: 1\nobservations: 1\nstart: 1\n{BODY}R: 0 : 1 : * : * 7\n"
        );
        let model = read(&text);
        assert_eq!((start(&model)[place], model.expected_rewards(Action(0))[place]), (1.0, 7.0));
        check_refusals(&[(text + "T: 0 : 0 : 1 1", "line 9: no state is named \"0\"")]);
    }
}

#[test]
fn rounded_rows_are_renormalised() {
    let text =
        format!("discount: 0.9\nstates: 12\nactions: 1\nobservations: 1\n{BODY}T: 0 : 0 {}", "0.083333 ".repeat(12));
    assert!((read(&text).transitions().probability(0, 5) - 1.0 / 12.0).abs() < 1e-15);
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let shouted = TIGER.replace("discount", "Discount").replace("uniform", "UNIFORM").replace("T:", "t :");
    for text in [
        format!("\u{feff}{TIGER}"),
        TIGER.replace('\n', "\r\n"),
        TIGER.replace('\n', "\r"),
        TIGER.replace(' ', "\t"),
        shouted,
    ] {
        assert_eq!(read(&text), read(TIGER));
    }
    assert_eq!(read(&format!("\u{feff}{}", DOOR.replace('\n', "\r\n"))), read(DOOR));
}

#[test]
fn broken_files_are_refused_with_the_place_and_the_cause() {
    check_refusals(&[
        (with("T: go : a 0.7 0.7 0"), "the row of transitions for action \"go\" and state \"a\" sums to 1.4"),
        (
            with("T: go : a 0.7 0.7 0\nO: stay : c 0.2 0.2"),
            "observations for action \"stay\" and state \"c\" sums to 0.4",
        ),
        (with("T: go : a 1.5 -0.5 0"), "holds -0.5"),
        (with("T: go : a nan 1 0"), "holds NaN"),
        (with("start: 0 0 0"), "the start belief is all zero"),
        (with("start exclude: a b c"), "the start belief is all zero"),
        (with("start: 0.5 0.5"), "line 7: the start belief has 2 entries"),
        (with("R: go : a : * : * inf"), "line 7: expected a finite reward, but found \"inf\""),
        (with("R: go : a : * : * 1e200"), "is beyond"),
        (with("R: go : a : b 1"), "expected reward 2 of a row of 2"),
        (with("OO: go : a : x 1"), "line 7: the statement \"OO\" is not understood"),
        (with("T: goo : a : a 1\nT: go : a : d 1"), "did you mean \"go\"?\nline 8: no state is named \"d\""),
        (with("T: go : 3 : a 1"), "no state is named \"3\""),
        (with("T: go : a : a 0,5"), "line 7: expected a probability, but found \"0,5\""),
        (with("T: go : a 1 0\nT: go : b 0 1 0"), "line 7: expected probability 3 of a row of 3"),
        (with("T: go : a 1 0 0 0"), "line 7: the number \"0\" is one more"),
        (with("states: 3"), "\"states\" is given twice"),
        (format!("{HEAD}atom 0 : x\n{BODY}"), "line 5: the statement \"atom 0\""),
        (format!("Tiger problem\n{HEAD}{BODY}"), "line 1: \"Tiger\" is not understood"),
        (format!("{HEAD}{BODY}").replace("0.9", "1.1"), "the discount is 1.1"),
        (format!("{HEAD}{BODY}").replace("discount: 0.9", ""), "no \"discount:\""),
        (format!("{HEAD}{BODY}").replace("observations: x y", ""), "\"observations:\""),
        (format!("{HEAD}{BODY}").replace("a b c", "a b a"), "named twice"),
        (String::new(), "\"states:\""),
    ]);
}

#[test]
fn a_bad_row_is_blamed_on_its_own_line() {
    let faults = |extra: &str| read_model(&with(extra)).unwrap_err().to_string();
    let bad_sum = "the row of transitions for action \"stay\" and state \"b\" sums to 1.4, not 1";
    assert_eq!(faults("T: stay\n1 0 0\n0.7 0.7 0\n0 0 1"), format!("line 9: {bad_sum}"));
    assert_eq!(faults("T: stay : b : a 0.4\nR: go : a : * : * 1"), format!("line 7: {bad_sum}"));
    // A misspelt name hides no other row's sum, and the row that it spoils is not blamed again.
    assert_eq!(
        faults("T: go : a : a 0.5\nT: goo : a : b 0.5\nT: stay : b 0.7 0.7 0"),
        format!("line 8: no action is named \"goo\"; did you mean \"go\"?\nline 9: {bad_sum}")
    );
    let uneven = "line 9: expected a row of 3 probabilities, one for each state, but found";
    assert_eq!(faults("T: go\n1 0 0\n0 1\n0 0 1\nR: go : a : * : * 1"), format!("{uneven} 2"));
    assert_eq!(faults("T: go\n1 0 0\n0 1 0 0\n0 0 1"), format!("{uneven} 4"));
    assert!(faults("R: go : a : b 1\n\nT: go identity").starts_with("line 7: expected reward 2"));
    assert!(faults("start: 0.5 0.2 0.1").starts_with("line 7: the start belief sums to 0.8"));
}

#[test]
fn text_is_decoded_by_its_byte_order_mark_and_names_must_be_text() {
    let accented = TIGER.replace("left", "caf\u{e9}");
    let utf16: Vec<u8> = format!("\u{feff}{accented}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(&text::decode(&utf16).0), read(&accented));
    let latin1 = |file: &str| text::decode(&file.chars().map(|c| c as u8).collect::<Vec<_>>()).0.into_owned();
    assert_eq!(read(&latin1(&format!("# caf\u{e9}\n{TIGER}"))), read(TIGER));
    check_refusals(&[
        (latin1(&accented), "bytes that are not UTF-8 text"),
        (latin1(&DOOR.replace("locked", "ferm\u{e9}")), "bytes that are not UTF-8 text"),
        (TIGER.replace("listen", "lis\0ten"), "NUL"),
        (TIGER.replace("listen", &"a".repeat(1_001)), "more than 1000 characters"),
        (with("").replace("a b c", "a caf\u{e9} cafe\u{301}"), "named twice"),
    ]);
}

#[test]
fn names_match_in_any_normal_form() {
    let (composed, decomposed) = ("caf\u{e9}", "cafe\u{301}");
    for (declared, used) in [(composed, decomposed), (decomposed, composed)] {
        let model = read(&with(&format!("start: {used}")).replace("a b c", &format!("a {declared} c")));
        assert_eq!((start(&model), model.spaces().states.name(State(1))), (vec![0.0, 1.0, 0.0], declared));
    }
}

#[test]
fn names_in_a_comment_have_a_line_of_their_own() {
    let beside = with("").replace("states: a b c", r#"states: 3 #@names ["door open","2","c"]"#);
    let model = read(&beside);
    assert_eq!(model.spaces().states.names(), ["door open", "2", "c"]);
    assert!(written(&model).contains("\nstates: 3\n#@names [\"door open\",\"2\",\"c\"]\n"));
}

#[test]
fn models_past_the_limits_are_refused_before_they_are_built() {
    let sized = |states: &str, actions: u32, body: &str| {
        format!("discount: 0.9\nstates: {states}\nactions: {actions}\nobservations: 1\n{body}")
    };
    check_refusals(&[
        (sized("99999999999999999999999", 1, BODY), "at most 1000000 states"),
        (sized("4000000000", 1, BODY), "4000000000 states, and the limit is 1000000"),
        (sized("10000", 1000, BODY), "pairs of action and state"),
        (sized("100000", 2, "T: * uniform\nO: * uniform"), "20000000000 entries in its table of transitions"),
        (DOOR.replace("<NumValues>2", "<NumValues>900000000"), "the limit is"),
    ]);
    assert_eq!(read(&sized("100000", 2, BODY)).transitions().outcomes().len(), 200_000);
}

#[test]
fn written_models_read_back_the_same() {
    for seed in 0..60 {
        let model = random(seed, [1 + seed as usize % 7, 1 + seed as usize % 3, 1 + seed as usize % 4], 0.93);
        assert_same(&model, &read(&written(&model)));
    }
    for model in [read(TIGER), read(DOOR)] {
        assert_same(&model, &read(&written(&model)));
    }
}

#[test]
fn any_names_survive_writing() {
    let tiger = read(TIGER);
    let odd =
        ["1", "0.5", "a b", "a:b", "#", "*", "T", "t", "uniform", "Start", "include", "nan", "é\n\r\"\u{2028}", "-1"];
    for names in odd.map(|name| ["2", name]).into_iter().chain(odd.map(|name| [name, "fine"])).chain([["1", "0"]]) {
        let mut spaces = tiger.spaces().clone();
        (spaces.states, spaces.observations) = (Space::named(names).unwrap(), Space::named(names).unwrap());
        let (transitions, observations) = (tiger.transitions().clone(), tiger.observations().clone());
        let draft = Draft {
            spaces,
            discount: 0.95,
            start: vec![0.0, 1.0],
            transitions,
            observations,
            rewards: tiger.rewards().clone(),
        };
        let model = draft.check().unwrap();
        assert_same(&model, &read(&written(&model)));
    }
}

#[test]
fn factors_are_multiplied_out_and_observed_variables_are_seen() {
    let file = read_model_file(DOOR).unwrap();
    let (model, spaces) = (&file.model, file.model.spaces());
    assert_eq!(file.observed, 2);
    assert_eq!(spaces.states.names(), ["s0 free", "s0 locked", "s1 free", "s1 locked"]);
    assert_eq!(spaces.observations.names(), ["s0 green", "s0 red", "s1 green", "s1 red"]);
    assert_eq!(start(model), [0.5, 0.5, 0.0, 0.0]);
    assert_eq!(
        model.transitions().row(spaces.row(Action(1), State(0))).collect::<Vec<_>>(),
        [(0, 0.2), (2, 0.4), (3, 0.4)]
    );
    assert_eq!(model.observations().row(spaces.row(Action(0), State(3))).collect::<Vec<_>>(), [(2, 0.3), (3, 0.7)]);
    let pushing = model.expected_rewards(Action(1));
    assert!((pushing[0] - 6.0).abs() < 1e-12 && pushing[1] == -2.0, "{pushing:?}");
}

#[test]
fn broken_factored_files_are_refused_with_the_place_and_the_cause() {
    let bomb = format!("<!DOCTYPE x [<!ENTITY a \"aaaa\">]>{}", DOOR.replace("A robot", "&a;"));
    check_refusals(&[
        (DOOR.replace("0.2 0.8", "0.7 0.7"), "line 26: the row of \"place1\" given \"push s0 free\" sums to 1.4"),
        (DOOR.replace("0.2 0.8", "0.2"), "line 28: expected 2 numbers, but found 1"),
        (DOOR.replace("<NumValues>2</NumValues>", "<ValueEnum>2</ValueEnum>"), "\"place0\" has one value, named \"2\""),
        (DOOR.replace("0.2 0.8", "0,2 0,8"), "found \"0,2\""),
        (DOOR.replace("push s0 free", "push s0 ajar"), "\"door0\" has no value \"ajar\""),
        (DOOR.replace("push s0 free", "push s0"), "expected 4 values"),
        (DOOR.replace("act door1", "act door0"), "\"door0\" cannot be a parent"),
        (DOOR.replacen("TBL", "DD", 1), "line 14: parameters of type \"DD\" are not understood"),
        (DOOR.replace("RewardFunction", "Rewards"), "the element \"Rewards\" is not understood"),
        (DOOR.replace("</pomdpx>", ""), "never closed"),
        (DOOR.replace("</Discount>", "</Discont>"), "line 4: the XML is broken"),
        ("<a>".repeat(100_000), "never closed"),
        (bomb, "the XML is broken"),
    ]);
}

#[test]
fn damaged_files_never_panic() {
    let rng = &mut rand_chacha::ChaCha8Rng::seed_from_u64(5);
    let mut refused = 0;
    for text in [TIGER, DOOR].repeat(400) {
        let (from, to) = (rng.random_range(0..text.len() - 12), rng.random_range(0..text.len() - 12));
        let damaged = [&text[..to], &text[from..from + rng.random_range(0..12)], &text[to + rng.random_range(0..12)..]];
        refused += usize::from(read_model(&damaged.concat()).is_err());
    }
    assert!(refused > 400, "{refused}");
}
