//! Reads requests with OpenTelemetry's own message types.

use std::collections::BTreeMap;
use std::ops::Range;

use opentelemetry_proto::tonic::collector::profiles::v1development::ExportProfilesServiceRequest;
use opentelemetry_proto::tonic::common::v1::AnyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::profiles::v1development as otlp;
use prost::Message;

use super::mock::Mock;

#[derive(Debug)]
pub struct Profile {
    /// Its own and its resource's.
    pub attributes: BTreeMap<String, String>,
    /// Such as `cpu/nanoseconds`.
    pub kind: String,
    pub interval: u64,
    pub times: Range<u64>,
    pub samples: Vec<Sample>,
}

#[derive(Debug)]
pub struct Sample {
    /// `TRACE-SPAN` or nothing, then the thread's name and the frames, each before a semicolon.
    pub text: String,
    pub time: u64,
    pub value: u64,
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

struct Tables(otlp::ProfilesDictionary);

impl Tables {
    fn string(&self, index: i32) -> &str {
        &self.0.string_table[index as usize]
    }

    /// The collector moves texts into the table.
    fn text(&self, value: &Option<AnyValue>) -> String {
        match value.as_ref().and_then(|it| it.value.as_ref()) {
            Some(Value::StringValue(text)) => text.clone(),
            Some(Value::StringValueStrindex(index)) => self.string(*index).into(),
            Some(Value::IntValue(number)) => number.to_string(),
            other => panic!("{other:?}"),
        }
    }

    fn attributes(&self, indices: &[i32]) -> BTreeMap<String, String> {
        let all = indices.iter().map(|&index| &self.0.attribute_table[index as usize]);
        all.map(|it| (self.string(it.key_strindex).into(), self.text(&it.value))).collect()
    }

    fn describe(&self, sample: &otlp::Sample) -> String {
        let link = &self.0.link_table[sample.link_index as usize];
        let mut text = match sample.link_index {
            0 => ";".into(),
            _ => format!("{}-{};", hex(&link.trace_id), hex(&link.span_id)),
        };
        text.extend(
            self.attributes(&sample.attribute_indices)
                .get("thread.name")
                .map(|it| format!("{it};")),
        );
        for &index in self.0.stack_table[sample.stack_index as usize].location_indices.iter().rev()
        {
            let function = self.0.location_table[index as usize].lines[0].function_index;
            text += self.string(self.0.function_table[function as usize].name_strindex);
            text += ";";
        }
        text
    }

    fn profile(&self, profile: &otlp::Profile, resource: &BTreeMap<String, String>) -> Profile {
        let times = profile.time_unix_nano..profile.time_unix_nano + profile.duration_nano;
        let (kind, mut samples) = (profile.sample_type.unwrap(), Vec::new());
        assert_eq!((profile.period_type, profile.profile_id.len()), (Some(kind), 16));
        for sample in &profile.samples {
            assert_eq!(sample.values.len(), sample.timestamps_unix_nano.len());
            let text = self.describe(sample);
            for (&value, &time) in sample.values.iter().zip(&sample.timestamps_unix_nano) {
                assert!(times.contains(&time), "{time} is not in {times:?}");
                samples.push(Sample { text: text.clone(), time, value: value as u64 });
            }
        }
        let mut attributes = self.attributes(&profile.attribute_indices);
        attributes.extend(resource.clone());
        let kind =
            format!("{}/{}", self.string(kind.type_strindex), self.string(kind.unit_strindex));
        Profile { attributes, kind, interval: profile.period as u64, times, samples }
    }
}

/// All that the mock has accepted, oldest first.
pub fn profiles(mock: &Mock) -> Vec<Profile> {
    let mut profiles = Vec::new();
    for body in mock.look(|seen| seen.accepted.clone()) {
        let request = ExportProfilesServiceRequest::decode(&body[..]).unwrap();
        let tables = Tables(request.dictionary.unwrap());
        for process in request.resource_profiles {
            let attributes = process.resource.unwrap().attributes;
            let resource = attributes
                .iter()
                .map(|it| (it.key.clone() + tables.string(it.key_strindex), tables.text(&it.value)))
                .collect();
            profiles.extend(
                process.scope_profiles[0].profiles.iter().map(|it| tables.profile(it, &resource)),
            );
        }
    }
    profiles
}

pub fn samples<'a>(profiles: &'a [Profile], kind: &str) -> Vec<&'a Sample> {
    profiles.iter().filter(|it| it.kind.starts_with(kind)).flat_map(|it| &it.samples).collect()
}

#[track_caller]
pub fn assert_no_gap(profiles: &[Profile], kind: &str) {
    let times = Vec::from_iter(profiles.iter().filter(|it| it.kind == kind).map(|it| &it.times));
    assert!(times.len() > 1 && times.windows(2).all(|it| it[0].end == it[1].start), "{times:?}");
}
