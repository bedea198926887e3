//! The record that declares a chunk's types.

use super::buffer::Buffer;
use super::schema::Field::{Array, Plain, Pooled, Quantity, Share};
use super::schema::{Field, Fields, Role, TYPES, Type, TypeIds};
use crate::Set;
use crate::jfr::METADATA_RECORD;

/// Writes elements depth first, while it gathers the strings that must precede them.
#[derive(Default)]
struct Tree {
    ids: TypeIds,
    strings: Set<String>,
    elements: Buffer,
}

impl Tree {
    fn id(&self, class: Type) -> String {
        self.ids.of(class).to_string()
    }

    fn text(&mut self, text: &str) {
        let index = self.strings.insert_full(text.into()).0;
        self.elements.int(index as u64);
    }

    /// Attributes without a value are left out. The next `children` elements belong to this one.
    fn element(&mut self, name: &str, attributes: &[(&str, Option<&str>)], children: usize) {
        let present = || attributes.iter().filter_map(|(k, v)| Some([*k, (*v)?]));
        self.text(name);
        self.elements.int(present().count() as u64);
        present().flatten().for_each(|text| self.text(text));
        self.elements.int(children as u64);
    }

    fn annotation(&mut self, class: Type, key: &str, value: Option<&str>) {
        self.element("annotation", &[("class", Some(&self.id(class))), (key, value)], 0);
    }

    fn class(&mut self, class: Type, name: &str, role: Role, fields: Fields) {
        let (super_type, annotations) = match role {
            Role::Data | Role::Simple => (None, 0),
            Role::Annotation => (Some("java.lang.annotation.Annotation"), 0),
            Role::Unit => (Some("java.lang.annotation.Annotation"), 1),
            Role::Event { .. } => (Some("jdk.jfr.Event"), 2),
        };
        let class = self.id(class);
        let attributes = [
            ("name", Some(name)),
            ("id", Some(&class)),
            ("superType", super_type),
            ("simpleType", matches!(role, Role::Simple).then_some("true")),
        ];
        self.element("class", &attributes, fields.len() + annotations);
        fields.iter().for_each(|(name, field)| self.field(name, *field));
        match role {
            Role::Unit => self.annotation(Type::Content, "value", None),
            Role::Event { label } => {
                self.annotation(Type::Label, "value", Some(label));
                self.annotation(Type::Category, "value-0", Some("Profiler"));
            }
            _ => {}
        }
    }

    fn field(&mut self, name: &str, field: Field) {
        let class = self.id(match field {
            Plain(class) | Pooled(class) | Array(class) => class,
            Quantity(..) => Type::Long,
            Share => Type::Float,
        });
        let attributes = [
            ("name", Some(name)),
            ("class", Some(&class)),
            ("constantPool", matches!(field, Pooled(_)).then_some("true")),
            ("dimension", matches!(field, Array(_)).then_some("1")),
        ];
        let unit = match field {
            Quantity(unit, value) => Some((unit, value)),
            Share => Some((Type::Percentage, None)),
            _ => None,
        };
        self.element("field", &attributes, 1 + usize::from(unit.is_some()));
        self.annotation(Type::Label, "value", Some(&label(name)));
        if let Some((unit, value)) = unit {
            self.annotation(unit, "value", value);
        }
    }
}

/// `startTime` becomes `Start Time`, the heading of its column in JDK Mission Control.
fn label(field: &str) -> String {
    let mut label = field[..1].to_ascii_uppercase();
    for letter in field[1..].chars() {
        if letter.is_ascii_uppercase() {
            label.push(' ');
        }
        label.push(letter);
    }
    label
}

pub(super) fn metadata(ids: &TypeIds, ticks: u64, metadata_id: u64) -> Vec<u8> {
    let mut tree = Tree { ids: ids.clone(), ..Tree::default() };
    tree.element("root", &[], 2);
    tree.element("metadata", &[], TYPES.len());
    for &(class, name, role, fields) in TYPES {
        tree.class(class, name, role, fields);
    }
    let region = [("locale", Some("en_US")), ("gmtOffset", Some("0"))];
    tree.element("region", &region, 0);

    let mut out = Buffer::default();
    out.record(METADATA_RECORD, |out| {
        out.ints(&[ticks, 0, metadata_id, tree.strings.len() as u64]);
        tree.strings.iter().for_each(|text| out.string(Some(text)));
        out.0.extend(&tree.elements.0);
    });
    out.0
}
