//! One document of a file, and the conditions under which it applies.

use anyhow::{Result, anyhow};

use super::{placeholders, profiles, values};
use crate::output::{list, quote};
use crate::settings_file::entry::{Entry, canonical};

const ACTIVATE: &str = "spring.config.activate";
const ON_PROFILE: &str = "spring.config.activate.on-profile";
pub const ON_PLATFORM: &str = "spring.config.activate.on-cloud-platform";
const OLD_ON_PROFILE: &str = "spring.profiles";
pub const OLD_CONDITION_NOTE: &str = "`spring.profiles` is read as Spring Boot 2 does; later \
                                      versions start only with spring.config.activate.on-profile";
const LEGACY_PROCESSING: &str = "spring.config.use-legacy-processing";

pub const NO_PLATFORM: &str = "none";
const PLATFORMS: [&str; 8] = [
    NO_PLATFORM,
    "kubernetes",
    "cloud_foundry",
    "heroku",
    "sap",
    "nomad",
    "azure_app_service",
    "aws_ecs",
];

pub struct Document {
    pub entries: Vec<Entry>,
    /// Any one of them must hold, if there are any.
    expressions: Vec<Expression>,
    pub platform: Option<&'static str>,
}

pub fn is_condition(entry: &Entry) -> bool {
    !entry.is_empty() && (entry.key_within(ACTIVATE).is_some() || entry.is_item_of(OLD_ON_PROFILE))
}

impl Document {
    /// `keys` are for placeholders.
    pub fn new(entries: Vec<Entry>, keys: &[Entry]) -> Result<Self> {
        let mut document = Self {
            entries: Vec::new(),
            expressions: Vec::new(),
            platform: None,
        };
        let has_new_key = entries.iter().any(|entry| entry.is_item_of(ON_PROFILE));
        let profile_key = if has_new_key {
            ON_PROFILE
        } else {
            OLD_ON_PROFILE
        };
        for entry in &entries {
            if entry.is(ON_PLATFORM) && !entry.is_empty() {
                document.platform = Some(platform(entry, keys)?);
            } else if is_condition(entry) && !entry.is_item_of(profile_key) {
                return Err(
                    entry.fault("is not understood, so it is unclear when this document applies")
                );
            } else if entry.is(LEGACY_PROCESSING) && values::boolean(&entry.text()) != Ok(false) {
                return Err(
                    entry.fault("is not followed, and changes which document overrides which")
                );
            }
        }
        for item in profiles::items(&entries, profile_key, keys)?.unwrap_or_default() {
            let expression = Expression::parse(&item.text()).map_err(|cause| {
                item.fault(&format!("has {}, which {cause}", quote(&item.text())))
            })?;
            document.expressions.push(expression);
        }
        if !document.is_unconditional() {
            profiles::refuse_choices(&entries)?;
        }
        Ok(Self {
            entries,
            ..document
        })
    }

    pub fn is_unconditional(&self) -> bool {
        self.expressions.is_empty() && self.platform.is_none()
    }

    pub fn has_old_condition(&self) -> bool {
        (self.entries.iter()).any(|entry| entry.is_item_of(OLD_ON_PROFILE) && !entry.is_empty())
    }

    pub fn profiles(&self) -> impl Iterator<Item = &str> {
        let terms = self
            .expressions
            .iter()
            .flat_map(|expression| &expression.terms);
        terms.map(|term| term.name())
    }

    pub fn applies(&self, accepted: &[&str], platform: &str) -> bool {
        let holds = |expression: &Expression| expression.holds(accepted);
        self.platform.is_none_or(|own| own == platform)
            && (self.expressions.is_empty() || self.expressions.iter().any(holds))
    }
}

pub fn platform(entry: &Entry, keys: &[Entry]) -> Result<&'static str> {
    let text = placeholders::resolved(entry, keys)?.text();
    let is_it = |known: &&str| canonical(known) == canonical(text.trim());
    PLATFORMS.into_iter().find(is_it).ok_or_else(|| {
        let known = list(PLATFORMS.map(str::to_owned));
        entry.locate(anyhow!(
            "{} = {} is none of {known}",
            quote(&entry.key),
            quote(&text)
        ))
    })
}

/// Such as `prod & !eu`.
struct Expression {
    operator: Operator,
    terms: Vec<Term>,
}

enum Operator {
    And,
    Or,
}

enum Term {
    Active(String),
    Inactive(String),
}

impl Term {
    fn name(&self) -> &str {
        let (Self::Active(name) | Self::Inactive(name)) = self;
        name
    }
}

impl Expression {
    fn parse(text: &str) -> Result<Self, &'static str> {
        if text.contains(['(', ')']) {
            return Err("has brackets; those are not supported");
        } else if text.contains('&') && text.contains('|') {
            return Err("mixes & and |, so Spring would not start");
        }
        let term = |text: &str| match text.trim().strip_prefix('!') {
            Some(name) => Term::Inactive(name.trim().to_owned()),
            None => Term::Active(text.trim().to_owned()),
        };
        let terms = Vec::from_iter(text.split(['&', '|']).map(term));
        if (terms.iter()).any(|term| term.name().is_empty() || term.name().contains(['!', ','])) {
            return Err("is no profile expression");
        }
        let operator = if text.contains('&') {
            Operator::And
        } else {
            Operator::Or
        };
        Ok(Self { operator, terms })
    }

    fn holds(&self, accepted: &[&str]) -> bool {
        let holds =
            |term: &Term| accepted.contains(&term.name()) == matches!(term, Term::Active(_));
        match self.operator {
            Operator::And => self.terms.iter().all(holds),
            Operator::Or => self.terms.iter().any(holds),
        }
    }
}
