//! What each definition may depend on.
//!
//! There is no type checking, so a name leads to every definition that it could mean. That errs on the safe side: it
//! may leave an operation to the tree's code needlessly, but misses nothing that a function calls or reads.

use std::collections::HashMap;

use super::definitions::{Definition, Definitions, Kind};
use super::mentions::{ALL_SCHEMES, Access, Mention, Schemes};
use super::reads::only_reads;
use super::{Origin, Rules};

/// The first nodes are the definitions, in order. Each class then has the two of a [`Class`].
pub struct Graph {
    edges: Vec<Vec<Edge>>,
    /// Any code may use an operator that is no member of a class.
    free_operators: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Edge {
    to: usize,
    schemes: Schemes,
    /// The edge counts only once this node has been reached too.
    given: Option<usize>,
}

#[derive(Clone, Copy)]
struct Class {
    /// Code meets objects of the class, so `x.f()` may mean the class's `f`, and it may use the class's operators.
    met: usize,
    /// Code makes such objects or assigns to them, which runs constructors, the destructor and `operator=`.
    made: usize,
    has_bases: bool,
}

struct Builder<'t, 'a> {
    definitions: &'t Definitions<'a>,
    origins: &'t [Origin],
    /// The definitions that are not ignored, by name.
    named: HashMap<&'t [u8], Vec<usize>>,
    classes: HashMap<&'t [u8], Class>,
}

fn always(to: usize) -> Edge {
    Edge { to, schemes: ALL_SCHEMES, given: None }
}

impl Graph {
    pub fn new(definitions: &Definitions, origins: &[Origin], rules: &Rules) -> Self {
        let all = &definitions.all;
        let followed: Vec<_> = (0..all.len()).filter(|&index| !rules.ignores(&all[index])).collect();
        let mut builder = Builder { definitions, origins, named: HashMap::new(), classes: HashMap::new() };
        followed.iter().for_each(|&index| builder.named.entry(&all[index].name).or_default().push(index));
        for definition in all {
            if let Kind::Class { has_bases } = definition.kind {
                let met = all.len() + 2 * builder.classes.len();
                let class = builder.classes.entry(&definition.name).or_insert(Class { met, made: met + 1, has_bases });
                class.has_bases |= has_bases;
            }
        }

        let mut edges: Vec<_> = (0..all.len()).map(|index| builder.uses_of(index)).collect();
        edges.resize(all.len() + 2 * builder.classes.len(), Vec::new());
        let mut free_operators = Vec::new();
        for &index in &followed {
            let (definition, is_added) = (&all[index], origins[index].is_added());
            let is_operator = definition.name.starts_with(b"operator");
            // Official code compiles without an added constructor or operator, so it has no use for one. The exceptions
            // take the place of what the compiler or the standard library would supply.
            let Some(class) = builder.class_of(definition) else {
                let is_for_a_class = || definition.mentions.iter().any(|used| builder.classes.contains_key(used.name));
                free_operators.extend((is_operator && !(is_added && is_for_a_class())).then_some(index));
                continue;
            };
            if definition.name.starts_with(b"~") || definition.name == b"operator=" {
                edges[class.made].push(always(index));
            } else if !is_added && (definition.is_constructor() || is_operator) {
                edges[if is_operator { class.met } else { class.made }].push(always(index));
            }
            // sealjet works out such a table for itself, so whatever fills the tree's own matters too.
            if definition.kind == Kind::Variable && !rules.takes_as_input(definition) {
                let writers = followed.iter().filter_map(|&writer| builder.write(writer, definition));
                edges[index].extend(writers.chain([always(class.made)]));
            }
        }
        Self { edges, free_operators }
    }

    /// For each node, whether the definition `root` may depend on it when it runs for `scheme`.
    pub fn reach(&self, root: usize, scheme: Schemes) -> Vec<bool> {
        let mut is_reached = vec![false; self.edges.len()];
        let mut waiting_for = vec![Vec::new(); self.edges.len()];
        let mut pending = [&self.free_operators[..], &[root]].concat();
        while let Some(node) = pending.pop() {
            if std::mem::replace(&mut is_reached[node], true) {
                continue;
            }
            pending.append(&mut waiting_for[node]);
            for edge in &self.edges[node] {
                match edge.given {
                    _ if edge.schemes & scheme == 0 || is_reached[edge.to] => {}
                    Some(given) if !is_reached[given] => waiting_for[given].push(edge.to),
                    _ => pending.push(edge.to),
                }
            }
        }
        is_reached
    }
}

impl Builder<'_, '_> {
    fn class_of(&self, definition: &Definition) -> Option<Class> {
        self.classes.get(definition.class?).copied()
    }

    fn has_access(&self, user: &[u8], owner: &[u8]) -> bool {
        user == owner || self.definitions.friendships.contains(&(owner, user))
    }

    fn uses_of(&self, index: usize) -> Vec<Edge> {
        let user = &self.definitions.all[index];
        let declared = self.classes.get(&user.name[..]).filter(|_| matches!(user.kind, Kind::Class { .. }));
        let own_classes = declared.copied().into_iter().chain(self.class_of(user));
        let mut edges: Vec<_> = own_classes.map(|class| always(class.met)).collect();
        for mention in &user.mentions {
            let makes_object = mention.makes_object && matches!(user.kind, Kind::Function { .. } | Kind::Macro);
            let made = self.classes.get(mention.name).filter(|_| makes_object);
            edges.extend(made.map(|class| Edge { schemes: mention.schemes, ..always(class.made) }));
            let candidates = self.named.get(mention.name).into_iter().flatten();
            edges.extend(candidates.filter_map(|&candidate| self.meaning(index, mention, candidate)));
        }
        edges
    }

    /// An edge, if a `mention` in the definition `user` can mean the definition `candidate`.
    fn meaning(&self, user: usize, mention: &Mention, candidate: usize) -> Option<Edge> {
        let (from, to, origin) =
            (&self.definitions.all[user], &self.definitions.all[candidate], self.origins[candidate]);
        let (passed, taken) = (&mention.arguments, &to.arguments);
        let class = self.class_of(to);
        // A virtual call may end in any official class. The adapter tells an added one by its type.
        let is_override = matches!(to.kind, Kind::Function { is_override: true, .. }) && origin != Origin::NewName;
        let is_visible = match (class, mention.access) {
            (None, access) => access != Access::Member || to.kind == Kind::Macro,
            (Some(_), _) if is_override => true,
            (Some(_), Access::Bare) => from.class == to.class || self.class_of(from).is_some_and(|own| own.has_bases),
            // SEAL ends the name of a private variable with an underscore.
            (Some(_), Access::Member) if to.name.ends_with(b"_") => {
                from.class.zip(to.class).is_some_and(|(user, owner)| self.has_access(user, owner))
            }
            // Official code never asks an object for a member that its class lacked, unless a base class had it.
            (Some(class), _) => origin != Origin::NewName || class.has_bases,
        };
        // What only changed code uses adds nothing to the cost of that change.
        let is_blamed = !origin.is_added() || self.origins[user] == Origin::Official;
        let can_call = passed.start() <= taken.end() && taken.start() <= passed.end() && !to.is_constructor();
        let edge = Edge {
            to: candidate,
            schemes: mention.schemes,
            given: class.filter(|_| !is_override).map(|class| class.met),
        };
        (is_visible && is_blamed && can_call && origin != Origin::NewValue).then_some(edge)
    }

    /// An edge to `writer` if that may write `member`, as a function of its class or of a friend may, unless it is const
    /// or only reads it.
    fn write(&self, writer: usize, member: &Definition) -> Option<Edge> {
        let function = &self.definitions.all[writer];
        let (owner, class) = (
            member.class?,
            function.class.filter(|_| matches!(function.kind, Kind::Function { is_const: false, .. }))?,
        );
        let is_friend = class != owner;
        if !self.has_access(class, owner) {
            return None;
        }
        let uses = function.mentions.iter().filter(|used| used.name == member.name);
        let schemes =
            uses.filter(|used| !is_friend || used.access == Access::Member).fold(0, |all, used| all | used.schemes);
        (schemes != 0 && !only_reads(function, member, &self.definitions.all))
            .then_some(Edge { schemes, ..always(writer) })
    }
}
