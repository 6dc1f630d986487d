//! The nodes and arcs of a file, with pages, subprocesses and reference nodes resolved.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use pnc_net::{Name, PlaceId, TransitionId};
use pnc_source::{Diagnostic, closest};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Node;
use super::labels::Vocabulary;
use super::report::{Report, describe, unsupported, within};
use crate::Result;
use crate::xml::{Element, quoted};

const FILE: Vocabulary = Vocabulary { read: &[], inert: &["feature", "k-bound", "query"] };
const PAGE: Vocabulary =
    Vocabulary { read: &[], inert: &["finalmarkings", "variables", "labels", "definition", "stategroup"] };
const REFERENCE: Vocabulary = Vocabulary { read: &["id", "ref"], inert: &[] };

pub struct Graph<'d> {
    pub net: Element<'d>,
    pub places: Vec<Element<'d>>,
    pub transitions: Vec<Element<'d>>,
    /// By transition, and for each in the order of the file.
    pub arcs: Vec<Edge<'d>>,
    pub declarations: Vec<Element<'d>>,
    /// PIPE's kinds of token.
    pub colours: Vec<Element<'d>>,
    pub ids: FxHashMap<Name, Node>,
}

#[derive(Clone, Copy)]
pub struct Edge<'d> {
    pub element: Element<'d>,
    pub place: PlaceId,
    pub transition: TransitionId,
    /// From the place to the transition.
    pub is_input: bool,
    /// It has no label at all, like most arcs of a large net.
    pub is_bare: bool,
}

/// The objects of all pages, before their ids are looked at.
#[derive(Default)]
struct Objects<'d> {
    /// Each with whether it is in a subprocess.
    places: Vec<(Element<'d>, bool)>,
    transitions: Vec<Element<'d>>,
    references: Vec<Element<'d>>,
    arcs: Vec<Element<'d>>,
    declarations: Vec<Element<'d>>,
    colours: Vec<Element<'d>>,
    /// WoPeD nests a net in a page that has the id of the transition which it refines.
    refined: FxHashSet<&'d str>,
}

impl<'d> Graph<'d> {
    pub fn read(root: Element<'d>, report: &Report) -> Option<Graph<'d>> {
        let mut objects = Objects::default();
        let net = report.keep(objects.find_net(root, report))?;
        objects.gather(net, report)?;
        let replaced = objects.replace_subprocesses(report);

        let Objects { places, transitions, references, arcs, declarations, colours, .. } = objects;
        let mut ids = FxHashMap::default();
        ids.reserve(places.len() + transitions.len() + references.len());
        let mut graph = Graph {
            net,
            places: Vec::new(),
            transitions: Vec::new(),
            arcs: Vec::new(),
            declarations,
            colours,
            ids,
        };
        report.each(places, |(place, in_subprocess)| graph.add_place(place, in_subprocess))?;
        report.each(transitions, |transition| {
            graph.declare(transition, Node::Transition(TransitionId::at(graph.transitions.len())))?;
            graph.transitions.push(transition);
            Ok(())
        })?;
        graph.resolve(&references, report)?;

        let is_replaced = |arc: &Element| {
            let ends = ["source", "target"].into_iter().filter_map(|end| arc.attribute(end));
            !replaced.is_empty() && ends.into_iter().any(|id| replaced.contains(id))
        };
        let kept = arcs.into_iter().filter(|arc| !is_replaced(arc));
        graph.arcs = report.each(kept, |arc| within(arc, || graph.edge(arc)))?;
        graph.arcs.sort_by_key(|edge| edge.transition);
        if graph.ids.is_empty() {
            report.warn(net, "the net has no places and no transitions".into());
        }
        Some(graph)
    }

    fn add_place(&mut self, place: Element<'d>, in_subprocess: bool) -> Result<()> {
        // A subprocess repeats the places on its border.
        if !(in_subprocess && self.ids.contains_key(place.required("id")?)) {
            self.declare(place, Node::Place(PlaceId::at(self.places.len())))?;
            self.places.push(place);
        }
        Ok(())
    }

    fn declare(&mut self, element: Element, node: Node) -> Result<()> {
        let first = match self.ids.entry(id_of(element)?.into()) {
            Entry::Vacant(entry) => {
                entry.insert(node);
                return Ok(());
            }
            Entry::Occupied(entry) => *entry.get(),
        };
        Err(repeated_id(element, self.element(first)))
    }

    fn element(&self, node: Node) -> Element<'d> {
        match node {
            Node::Place(place) => self.places[place.index()],
            Node::Transition(transition) => self.transitions[transition.index()],
        }
    }

    fn resolve(&mut self, references: &[Element<'d>], report: &Report) -> Option<()> {
        let mut by_id = FxHashMap::default();
        report.each(references, |&reference| {
            within(reference, || REFERENCE.vet(reference, report))?;
            let id = id_of(reference)?;
            let other = by_id.insert(id, reference).or_else(|| Some(self.element(*self.ids.get(id)?)));
            other.map_or(Ok(()), |other| Err(repeated_id(reference, other)))
        })?;
        report.each(references, |&reference| self.follow(reference, &by_id)).map(drop)
    }

    /// Gives every reference on the way the node that the chain ends in, so none is followed twice.
    fn follow(&mut self, first: Element<'d>, references: &FxHashMap<&str, Element<'d>>) -> Result<()> {
        let (mut chain, mut last) = (vec![first], first);
        let node = loop {
            let target = last.required("ref")?;
            match references.get(target).filter(|_| !self.ids.contains_key(target)) {
                Some(_) if chain.len() > references.len() => {
                    return Err(first.error(format!("{} leads into a circle of references", describe(first))));
                }
                Some(&next) => last = next,
                None => break within(last, || self.node(target, last))?,
            }
            chain.push(last);
        };
        for reference in chain {
            if reference.is("referencePlace") != matches!(node, Node::Place(_)) {
                let (reference_name, node_name) = (describe(reference), describe(self.element(node)));
                return Err(reference.error(format!("{reference_name} cannot stand for {node_name}")));
            }
            self.ids.insert(id_of(reference)?.into(), node);
        }
        Ok(())
    }

    #[inline]
    fn node(&self, id: &str, at: Element) -> Result<Node> {
        self.ids.get(id).copied().ok_or_else(|| unknown_id(at, "node", id, self.ids.keys()))
    }

    fn edge(&self, element: Element<'d>) -> Result<Edge<'d>> {
        let end = |name| self.node(element.required(name)?, element);
        let (place, transition, is_input) = match (end("source")?, end("target")?) {
            (Node::Place(place), Node::Transition(transition)) => (place, transition, true),
            (Node::Transition(transition), Node::Place(place)) => (place, transition, false),
            (Node::Place(_), _) => return Err(element.error("it joins two places")),
            (Node::Transition(_), _) => return Err(element.error("it joins two transitions")),
        };
        let is_bare = element.is("arc")
            && element.children().next().is_none()
            && element.attribute_names().all(|name| matches!(name, "id" | "source" | "target"));
        Ok(Edge { element, place, transition, is_input, is_bare })
    }
}

impl<'d> Objects<'d> {
    fn find_net(&mut self, root: Element<'d>, report: &Report) -> Result<Element<'d>> {
        if !root.is("pnml") {
            return Err(root.error(format!("a PNML file starts with `<pnml>`, not `<{}>`", root.name())));
        }
        let mut net = None;
        for child in root.children() {
            match child.name() {
                "net" if net.is_some() => {
                    return Err(
                        unsupported(child, "a second net in one file").help("save each net in its own file")
                    );
                }
                "net" => net = Some(child),
                "declaration" => self.declarations.push(child),
                _ => FILE.vet_child(child, report)?,
            }
        }
        net.ok_or_else(|| root.error("the file has no `<net>`"))
    }

    /// Walks the pages in the order of the file, and each subprocess after the net around it.
    fn gather(&mut self, net: Element<'d>, report: &Report) -> Option<()> {
        let (mut nets, mut others) = (VecDeque::from([(net, false)]), Vec::new());
        while let Some((net, in_subprocess)) = nets.pop_front() {
            let mut open = vec![(net, net.children())];
            while let Some((page, children)) = open.last_mut() {
                let Some(child) = children.next() else {
                    open.pop();
                    continue;
                };
                match child.name() {
                    "arc" | "inputArc" | "outputArc" | "inhibitorArc" => self.arcs.push(child),
                    "place" => self.places.push((child, in_subprocess)),
                    "transition" => self.transitions.push(child),
                    "referencePlace" | "referenceTransition" => self.references.push(child),
                    "declaration" => self.declarations.push(child),
                    "token" | "tokenclass" => self.colours.push(child),
                    "page" => open.push((child, child.children())),
                    "net" if page.is("page") => {
                        self.refined.extend(child.child("transition").and(page.attribute("id")));
                        nets.push_back((child, true));
                    }
                    _ => others.push(child),
                }
            }
        }
        report.each(others, |child| PAGE.vet_child(child, report)).map(drop)
    }

    /// Removes the transitions that subprocesses refine, and returns their ids.
    fn replace_subprocesses(&mut self, report: &Report) -> FxHashSet<&'d str> {
        let mut replaced = FxHashSet::default();
        if !self.refined.is_empty() {
            self.transitions.retain(|&transition| {
                let Some(id) = transition.attribute("id").filter(|id| self.refined.contains(id)) else {
                    return true;
                };
                report.warn(transition, format!("{} is replaced by its subprocess", describe(transition)));
                replaced.insert(id);
                false
            });
        }
        replaced
    }
}

#[inline]
pub fn id_of(element: Element<'_>) -> Result<&str> {
    match element.required("id")? {
        "" => Err(element.error(format!("the id of this `<{}>` is empty", element.name()))),
        id => Ok(id),
    }
}

pub fn repeated_id(element: Element, other: Element) -> Diagnostic {
    let id = quoted(element.attribute("id").unwrap_or_default());
    element.error(format!("the id {id} is used twice")).label(other.span(), "the other use")
}

pub fn unknown_id<S: AsRef<str>>(
    at: Element,
    kind: &str,
    id: &str,
    known: impl Iterator<Item = S>,
) -> Diagnostic {
    let error = at.error(format!("no {kind} has the id {}", quoted(id)));
    match closest(id, known) {
        Some(near) => error.help(format!("did you mean `{near}`?")),
        None => error,
    }
}
