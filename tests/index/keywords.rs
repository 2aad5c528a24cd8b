//! The keywords of a stored or a new text.

use lsi::Index;

#[test]
fn keywords_are_distinctive_words_of_the_text() {
    let text = "The company report: companies, more companies, and one report";
    let others = (0..40).map(|i| (i.to_string(), format!("The report for company{i}x")));
    let mut index = Index::new(others).unwrap();
    index
        .insert("b", "The zebras report: zebra, more zebras, and the report")
        .unwrap();

    let stored = index.like("b").unwrap().keywords(9);
    assert_eq!(
        Vec::from_iter(stored.iter().map(|k| &k.0)),
        ["zebras", "report"]
    );
    assert!((stored[0].1.hypot(stored[1].1) - 1.0).abs() < 1e-6);
    assert_eq!(index.like("b").unwrap().keywords(1), stored[..1]);

    let words = Vec::from_iter(index.like_text(text).keywords(9).into_iter().map(|k| k.0));
    assert!(words.contains(&"companies".to_owned()) && !words.contains(&"the".to_owned()));
    assert!(index.like_text("of the").keywords(9).is_empty());
}
