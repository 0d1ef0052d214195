//! Imports point down the layers only.

use std::path::{Path, PathBuf};

const LAYERS: [&str; 12] =
    ["cli", "client", "web", "api", "service", "store", "domain", "study", "format", "learn", "solve", "pomdp"];
const LEARN: [&str; 11] = [
    "experiment",
    "learner",
    "background",
    "decide",
    "ensemble",
    "inference",
    "filter",
    "data",
    "prior",
    "settings",
    "random",
];
const SERVICE_CRATES: [&str; 3] = ["tokio::", "axum::", "sqlx::"];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

#[test]
fn no_layer_imports_from_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let folders = std::fs::read_dir(&root).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(folders.count(), LAYERS.len(), "every folder is a layer");
    for (depth, layer) in LAYERS.iter().enumerate() {
        let mut banned: Vec<String> = LAYERS[..depth].iter().map(|above| format!("crate::{above}")).collect();
        if LAYERS[..depth].contains(&"store") {
            banned.extend(SERVICE_CRATES.map(String::from));
        }
        for path in sources(&root.join(layer)) {
            let text = std::fs::read_to_string(&path).unwrap();
            let grouped = text.split("crate::{").skip(1).filter_map(|rest| rest.split(';').next());
            let names = grouped.flat_map(|group| group.split([',', '}'])).map(|name| format!("crate::{}", name.trim()));
            let text: String = names.chain([text.clone()]).collect();
            let found: Vec<_> = banned.iter().filter(|name| text.contains(*name)).collect();
            assert!(found.is_empty(), "{} uses {found:?}", path.display());
        }
    }
}

#[test]
fn no_part_of_the_learner_imports_from_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/learn");
    for path in sources(&root).into_iter().filter(|path| *path != root.join("mod.rs") && !path.ends_with("tests.rs")) {
        let part = Path::new(path.strip_prefix(&root).unwrap().iter().next().unwrap()).file_stem().unwrap();
        let depth = LEARN.iter().position(|&known| part == known).expect("every part has its place");
        let text = std::fs::read_to_string(&path).unwrap();
        let imports = |above: &&&str| {
            ["use crate::learn::", "use super::"].iter().any(|from| text.contains(&format!("{from}{above}::")))
        };
        let found: Vec<_> = LEARN[..depth].iter().filter(imports).collect();
        assert!(found.is_empty(), "{} uses {found:?}", path.display());
    }
}
