//! What a tree has changed from the official releases, and which hooked functions depend on that.
//!
//! A hook computes what the official code would. So it may only run where all the code that it stands in for is official.

mod definitions;
mod graph;
mod mentions;
mod reads;
mod releases;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

pub use self::definitions::Definitions;
use self::definitions::{Definition, Kind};
use self::graph::Graph;
use self::mentions::ALL_SCHEMES;
pub use self::mentions::{SCHEMES, Schemes};
pub use self::releases::Releases;
use self::releases::{Series, Standing, hashes};
use super::lexer;

/// The `[forks]` table of the patch. Each list holds full names, or the names of whole classes.
#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
pub struct Rules {
    /// Definitions whose changes cost nothing.
    ignored: BTreeSet<String>,
    /// Data members whose values sealjet takes from the tree's objects, so that it does not matter what wrote them.
    inputs: BTreeSet<String>,
    /// The class whose hooks keep track of every word. Any change to it costs every operation.
    storage: String,
    /// So does new code with any of these expressions, which get at the words behind those hooks' back.
    bypasses: Vec<String>,
}

fn lists(list: &BTreeSet<String>, name: &[u8]) -> bool {
    list.contains(&*String::from_utf8_lossy(name))
}

impl Rules {
    fn ignores(&self, definition: &Definition) -> bool {
        self.ignored.contains(&definition.full_name())
            || definition.class.is_some_and(|class| lists(&self.ignored, class))
    }

    /// A member whose type is listed counts too, such as the context that an evaluator keeps.
    fn takes_as_input(&self, member: &Definition) -> bool {
        let is_listed = |name: &[u8]| lists(&self.inputs, name) || lists(&self.ignored, name);
        self.inputs.contains(&member.full_name())
            || member.class.is_some_and(is_listed)
            || member.tokens.first().is_some_and(|kind| is_listed(kind.text))
    }

    fn breaks_storage(&self, definition: &Definition) -> bool {
        let holds = |expression: &String| {
            let wanted = lexer::tokens(expression.as_bytes());
            definition
                .tokens
                .windows(wanted.len())
                .any(|found| found.iter().zip(&wanted).all(|(a, b)| a.text == b.text))
        };
        definition.class == Some(self.storage.as_bytes()) || self.bypasses.iter().any(holds)
    }
}

/// The full names of definitions, each with the schemes in which something depends on it.
pub type Causes = BTreeMap<String, Schemes>;

/// Where one of a tree's definitions comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Official,
    /// It takes the place of an official one.
    Changed,
    /// It is added beside the official ones of its name.
    Overload,
    /// It is added, and its class or namespace had nothing of that name.
    NewName,
    /// It is an added variable or type, which hides nothing, since nothing official anywhere has its name.
    NewValue,
}

impl Origin {
    fn is_added(self) -> bool {
        !matches!(self, Self::Official | Self::Changed)
    }
}

pub struct Fork<'a> {
    definitions: Definitions<'a>,
    origins: Vec<Origin>,
    /// `None` for a tree whose code is all official.
    graph: Option<Graph>,
    /// What costs every operation.
    storage_causes: Causes,
    /// The official names whose definitions were changed or removed.
    pub changed: BTreeSet<String>,
}

impl<'a> Fork<'a> {
    pub fn new(mut definitions: Definitions<'a>, series: &Series<'a>, rules: &Rules) -> Self {
        let (tree, names) = (hashes(&definitions), series.names());
        let with_standing =
            |wanted| names.iter().copied().filter(|name| series.standing(name, &tree) == wanted).collect();
        let [changed, removed]: [Vec<&str>; 2] = [Standing::Changed, Standing::Removed].map(with_standing);
        // A call that meant a removed definition now means something else, so a stand-in marks the name.
        definitions.all.extend(removed.iter().map(|name| Definition::stand_in(name)));

        let bare_names: BTreeSet<_> =
            names.iter().filter_map(|name| Some(name.rsplit("::").next()?.as_bytes())).collect();
        let origin = |definition: &Definition| {
            let name = definition.full_name();
            match series.standing(&name, &tree) {
                _ if series.has(&name, definition.hash()) => Origin::Official,
                Standing::Changed | Standing::Removed => Origin::Changed,
                Standing::Kept => Origin::Overload,
                Standing::New
                    if matches!(definition.kind, Kind::Fixed | Kind::Variable)
                        && !bare_names.contains(&*definition.name) =>
                {
                    Origin::NewValue
                }
                Standing::New => Origin::NewName,
            }
        };
        let origins: Vec<_> = definitions.all.iter().map(origin).collect();
        let unofficial = definitions.all.iter().zip(&origins).filter(|(_, origin)| **origin != Origin::Official);
        let graph = unofficial.clone().next().map(|_| Graph::new(&definitions, &origins, rules));
        let storage_causes = unofficial
            .filter(|(definition, _)| rules.breaks_storage(definition))
            .map(|(definition, _)| (definition.full_name(), ALL_SCHEMES))
            .collect();
        let changed = changed.into_iter().chain(removed).map(String::from).collect();
        Self { definitions, origins, graph, storage_causes, changed }
    }

    /// Whether the tree's own code under this name has somewhere to store a pointer that outlasts its call: a static
    /// local, or a pointer that the tree has added as a variable or member. Added functions count as part of their callers.
    pub fn may_keep_pointers(&self, name: &str) -> bool {
        let all = self.definitions.all.iter().zip(&self.origins);
        let mut unseen = Vec::from_iter(all.filter(|(_, origin)| **origin != Origin::Official).map(|(own, _)| own));
        let mut reached = Vec::from_iter(unseen.extract_if(.., |definition| definition.full_name() == name));
        while let Some(user) = reached.pop() {
            if user.has_place_for_pointer() {
                return true;
            }
            let is_used = |used: &Definition| user.mentions.iter().any(|mention| mention.name == used.name);
            reached.extend(unseen.extract_if(.., |used| is_used(used) && !matches!(used.kind, Kind::Class { .. })));
        }
        false
    }

    /// The changed or added definitions on which the function with its body at `offset` of `file` depends.
    pub fn causes(&self, file: &str, offset: usize) -> Causes {
        let mut causes = self.storage_causes.clone();
        let Some(graph) = &self.graph else { return causes };
        let root = self.definitions.all.iter().position(|definition| definition.place == (file, offset));
        for (_, scheme) in SCHEMES {
            let is_reached = graph.reach(root.expect("hooks go into definitions"), scheme);
            for (index, definition) in self.definitions.all.iter().enumerate() {
                if is_reached[index] && self.origins[index] != Origin::Official {
                    *causes.entry(definition.full_name()).or_default() |= scheme;
                }
            }
        }
        causes
    }
}
