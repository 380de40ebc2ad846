//! An OpenAPI document of a real one's size and shape: the built-in description, with filler for what it
//! leaves out.

use anyhow::Result;
use arcane_catalog::Generation;
use serde_json::{Map, Value, json};

/// The document of Arcane 2.8.0 has this many schemas in 596 kB, about half of which are its paths.
const SCHEMAS: usize = 638;
const FIELDS_PER_SCHEMA: usize = 7;
const FILLER: &str = "Filler where Arcane has a sentence";

pub fn inflated() -> Result<Vec<u8>> {
    let mut document: Value = serde_json::from_str(Generation::V2.built_in())?;
    let mut added = 0;
    if let Some(schemas) = document["components"]["schemas"].as_object_mut() {
        added = SCHEMAS.saturating_sub(schemas.len()).max(1);
        schemas.extend(
            (0..added).map(|number| (format!("FillerResponse{number}"), response_schema())),
        );
    }
    let operations = members(&mut document["paths"]).flat_map(members);
    for (operation, number) in operations.zip((0..added).cycle()) {
        describe(operation, number);
    }
    Ok(serde_json::to_vec(&document)?)
}

fn describe(operation: &mut Value, schema_number: usize) {
    for parameter in operation["parameters"].as_array_mut().into_iter().flatten() {
        parameter["description"] = FILLER.into();
        parameter["schema"]["description"] = FILLER.into();
    }
    let response = |media_type: &str| {
        let schema = json!({"$ref": format!("#/components/schemas/FillerResponse{schema_number}")});
        json!({"content": {media_type: {"schema": schema}}, "description": "OK"})
    };
    operation["responses"] = json!({"200": response("application/json"), "default": response("application/problem+json")});
    operation["security"] = json!([{"BearerAuth": []}, {"ApiKeyAuth": []}]);
    operation["description"] = FILLER.into();
    operation["summary"] = "Filler summary".into();
    operation["tags"] = json!(["Filler"]);
}

fn response_schema() -> Value {
    let field = |number| {
        (
            format!("field{number}"),
            json!({"description": FILLER, "type": "string"}),
        )
    };
    let properties: Map<_, _> = (0..FIELDS_PER_SCHEMA).map(field).collect();
    json!({"additionalProperties": false, "properties": properties, "type": "object"})
}

fn members(value: &mut Value) -> impl Iterator<Item = &mut Value> {
    value.as_object_mut().into_iter().flat_map(Map::values_mut)
}

#[cfg(test)]
mod tests {
    use arcane_catalog::Catalog;

    use super::*;

    #[test]
    fn the_document_has_a_real_size_and_binds_like_the_built_in_one() {
        let document = inflated().unwrap();
        assert!(
            (550_000..650_000).contains(&document.len()),
            "{} bytes",
            document.len()
        );
        let bound = |catalog: &Catalog| {
            catalog
                .actions()
                .filter(|action| action.unbound().is_none())
                .count()
        };
        assert_eq!(
            bound(&Catalog::bind(&document).unwrap()),
            bound(&Catalog::built_in(Generation::V2))
        );
    }
}
