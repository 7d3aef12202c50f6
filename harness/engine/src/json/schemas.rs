//! Keeps docs/schemas/output up to date. `ci/generate` rewrites it.

use std::path::Path;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use super::{audit, causes, diff, other, probe, propose, run, sweep};
use crate::locate::located::Located;
use crate::shrink::Shrunk;

fn keep_up_to_date<T: JsonSchema>(name: &str) {
    let settings = SchemaSettings::draft07().for_serialize();
    let schema = settings.into_generator().into_root_schema_for::<T>();
    let fresh = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    let file = format!("docs/schemas/output/{name}.schema.json");
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(&file);
    if std::env::var_os("DRIFTCHECK_GENERATE").is_some() {
        std::fs::write(path, fresh).unwrap();
    } else {
        let stored = std::fs::read_to_string(path).unwrap();
        assert!(stored == fresh, "{file} is out of date; run ci/generate");
    }
}

#[test]
fn the_generated_schemas_are_up_to_date() {
    keep_up_to_date::<run::RunJson<'_>>("run");
    keep_up_to_date::<diff::DiffJson<'_>>("diff");
    keep_up_to_date::<diff::MovesJson<'_>>("diff-base");
    keep_up_to_date::<causes::ExplainJson<'_>>("explain");
    keep_up_to_date::<probe::ProbeJson<'_>>("probe");
    keep_up_to_date::<propose::ProposeJson<'_>>("propose");
    keep_up_to_date::<audit::AuditJson<'_>>("audit");
    keep_up_to_date::<sweep::SweepJson<'_>>("sweep");
    keep_up_to_date::<Shrunk>("shrink");
    keep_up_to_date::<Located>("locate");
    keep_up_to_date::<other::TraceJson<'_>>("trace");
    keep_up_to_date::<other::BlessJson<'_>>("bless");
    keep_up_to_date::<other::EvalJson<'_>>("eval");
    keep_up_to_date::<other::ReportJson<'_>>("report");
    keep_up_to_date::<crate::import::Import>("import");
    keep_up_to_date::<other::ErrorJson<'_>>("error");
}
