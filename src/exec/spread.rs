//! Which of several devices takes each step.
//!
//! Each thread has a *station* among them, where its work starts. A step goes elsewhere if its operands are there, if it
//! would be done sooner even after they have moved, or if it brings new words and its station is filling up.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::cost::{GPU_VISIT, share_of_move, time_on_device, time_to_move};
use super::frame::Frame;
use crate::backend::gpu::Device;
use crate::backend::sums::Term;
use crate::compile::{Step, WeightId, distinct_reads};
use crate::ir::{Graph, Id, Moduli};
use crate::store::{Value, Whereabouts};
use crate::system::tenancy::{OwnLine, SLOTS};

/// What a step has to gain by leaving its place. One thread queues the work of all devices, and smaller batches and more
/// copies slow that down.
const LEAST_GAIN: u64 = 100_000;
/// Once devices are half full, they take turns at new words, with this fraction of their memory at a time.
const STRIPE: f64 = 1.0 / 32.0;
/// What does not fit is going to evict something, which then has to come back.
const EVICTION_FACTOR: u64 = 4;

/// For each slot, the address of its station's entry in a list of devices. So with another list, all are dealt out anew.
static STATIONS: [OwnLine<AtomicUsize>; SLOTS] = [const { OwnLine(AtomicUsize::new(0)) }; _];

/// The station of the thread with this `slot`. It is usable unless no device is.
#[inline]
pub fn station(devices: &'static [&'static Device], slot: impl FnOnce() -> usize) -> &'static Device {
    if let [device] = devices { device } else { station_among_several(devices, slot()) }
}

fn station_among_several(devices: &'static [&'static Device], slot: usize) -> &'static Device {
    static DEALING: Mutex<()> = Mutex::new(());
    let address = |entry: &&Device| std::ptr::from_ref(entry).addr();
    let usable = || devices.iter().filter(|device| device.is_usable());
    let known = usable().find(|&entry| address(entry) == STATIONS[slot].0.load(Relaxed));
    let emptiest = || {
        let _turn = DEALING.lock();
        let tenants =
            |&entry: &&&Device| STATIONS.iter().filter(|station| station.0.load(Relaxed) == address(entry)).count();
        usable().min_by_key(tenants).inspect(|&entry| STATIONS[slot].0.store(address(entry), Relaxed))
    };
    known.or_else(emptiest).unwrap_or(&devices[0])
}

/// A device, with what the steps that have been placed so far will add to it.
struct Site {
    device: &'static Device,
    backlog: u64,
    queued: u64,
    bytes: usize,
    capacity: usize,
}

impl Site {
    fn fullness(&self, more_words: usize) -> f64 {
        (self.bytes + 8 * more_words) as f64 / self.capacity.max(1) as f64
    }
}

struct Sites {
    all: Vec<Site>,
    station: usize,
    /// Where the latest step or term went, and where one that is bound to no place follows it.
    latest: usize,
}

impl Sites {
    fn new(devices: &[&'static Device], station: &'static Device) -> Self {
        let site = |&device: &&'static Device| {
            let (backlog, bytes, capacity) = (device.load().backlog(), device.bytes_in_use(), device.capacity());
            Site { device, backlog, queued: 0, bytes, capacity }
        };
        let all = Vec::from_iter(devices.iter().filter(|&&device| device == station || device.is_usable()).map(site));
        let station = all.iter().position(|site| site.device == station).unwrap_or(0);
        Self { all, station, latest: station }
    }

    fn emptiest(&self) -> usize {
        (0..self.all.len()).min_by(|&a, &b| self.all[a].fullness(0).total_cmp(&self.all[b].fullness(0))).unwrap_or(0)
    }

    fn is_crowded(&self, site: usize) -> bool {
        self.all[site].fullness(0) > (self.all[self.emptiest()].fullness(0) + STRIPE).max(0.5)
    }

    fn unless_crowded(&self, site: usize) -> usize {
        if self.is_crowded(site) { self.emptiest() } else { site }
    }

    /// One of the `holders`, if there are any.
    fn among(&self, holders: u32) -> Option<usize> {
        (holders != 0)
            .then(|| if holds(holders, self.latest) { self.latest } else { holders.trailing_zeros() as usize })
    }
}

fn holds(holders: u32, site: usize) -> bool {
    holders >> site & 1 == 1
}

/// Where words go that no device has yet.
pub fn for_new_words(devices: &[&'static Device], station: &'static Device) -> &'static Device {
    let sites = Sites::new(devices, station);
    sites.all[sites.unless_crowded(sites.latest)].device
}

/// Where a call goes that runs at once. `words_on` tells how many of its operands' words a device has.
pub fn for_call(
    devices: &[&'static Device],
    station: &'static Device,
    words_on: impl Fn(&Device) -> usize,
) -> &'static Device {
    let holders = devices.iter().filter(|device| device.is_usable()).map(|&device| (words_on(device), device));
    let best = holders.filter(|&(words, _)| words > 0).max_by_key(|&(words, device)| (words, device == station));
    best.map_or_else(|| for_new_words(devices, station), |(_, device)| device)
}

/// Steps that are independent of each other, by their device.
pub type Round<'a> = Vec<(&'static Device, Vec<Cow<'a, Step>>)>;

/// Places a wave's steps. The first round makes the parts of sums whose terms lie on several devices, as new values at
/// the end of the `frame`. The second has the steps themselves, with those parts in place of such terms.
pub fn place<'a>(
    steps: &[&'a Step],
    (graph, frame): (&Graph, &mut Frame),
    devices: &[&'static Device],
    station: &'static Device,
) -> [Round<'a>; 2] {
    let sites = Sites::new(devices, station);
    let mut operands = HashMap::<Id, Operand>::default();
    for id in steps.iter().flat_map(|step| step.reads()) {
        let find = || frame.content(id).whereabouts(sites.all.iter().map(|site| site.device));
        operands.entry(id).or_insert_with(|| Operand { at: find(), uses: 0 }).uses += 1;
    }
    let rounds = std::array::from_fn(|_| sites.all.iter().map(|site| (site.device, Vec::new())).collect());
    let mut placer = Placer { graph, frame, sites, operands, rounds };
    steps.iter().for_each(|step| placer.place(step));
    placer.rounds
}

struct Operand {
    /// It includes the moves that have been decided on.
    at: Whereabouts,
    /// Within the wave.
    uses: usize,
}

struct Placer<'a, 'f> {
    graph: &'f Graph,
    frame: &'f mut Frame,
    sites: Sites,
    operands: HashMap<Id, Operand>,
    rounds: [Round<'a>; 2],
}

impl<'a> Placer<'a, '_> {
    fn place(&mut self, step: &'a Step) {
        let terms = &step.source.terms;
        let is_sum = terms.len() > 1 || terms.iter().any(|term| term.factors[1].is_some());
        let (step, site) = match is_sum {
            true if self.draws_inputs_to_station(step) => {
                step.source.arrays().for_each(|id| self.bring(id, self.sites.station));
                (Cow::Borrowed(step), Some(self.sites.station).filter(|_| !step.switches_keys()))
            }
            true => self.split(step),
            false => (Cow::Borrowed(step), None),
        };
        let site = site.unwrap_or_else(|| self.quickest(&step));
        self.add(1, site, step);
    }

    /// Whether a sum of the thread's own data and of inputs on other devices has those copied to the station. Every
    /// thread's work would otherwise follow the plaintexts that they share to one device.
    fn draws_inputs_to_station(&self, step: &Step) -> bool {
        let (station, mut arrays) = (self.sites.station, Vec::from_iter(step.source.arrays()));
        arrays.sort_unstable();
        arrays.dedup();
        let at = |id: &Id| self.operands[id].at;
        let (away, own): (Vec<_>, Vec<_>) =
            arrays.iter().partition(|id| at(id).holders != 0 && !holds(at(id).holders, station));
        let has_room = self.sites.all[station].fullness(arrays.iter().map(|id| at(id).words).sum()) <= 0.5;
        if away.is_empty() || own.is_empty() || !has_room || !away.iter().all(|&id| self.graph.is_input(id)) {
            return false;
        }
        let is_cheap =
            time_to_move(away.iter().map(|id| share_of_move(at(id).words, at(id).missed_uploads)).sum()) < LEAST_GAIN;
        if !is_cheap {
            away.iter().for_each(|&id| self.frame.content(id).note_missed_upload());
        }
        is_cheap
    }

    fn add(&mut self, round: usize, site: usize, step: Cow<'a, Step>) {
        let chain = &self.frame.contexts[step.context].chain;
        let (cost, words) = (step.cpu_cost(chain), step.result_shape().words(chain.degree()));
        step.reads().for_each(|id| self.bring(id, site));
        let own = &mut self.sites.all[site];
        (own.queued, own.bytes) = (own.queued + time_on_device(Some(own.device), cost, 0), own.bytes + 8 * words);
        self.sites.latest = site;
        self.rounds[round][site].1.push(step);
    }

    fn bring(&mut self, id: Id, site: usize) {
        if let Some(Operand { at, .. }) = self.operands.get_mut(&id).filter(|operand| !holds(operand.at.holders, site))
        {
            at.holders |= 1 << site;
            self.sites.all[site].bytes += 8 * at.words;
        }
    }

    /// A term stays with the factor that is most like an entry of a table: an input of the program, that few
    /// terms share, and the smaller. Returns the place, and that factor's words.
    fn place_of_term(&mut self, term: &Term<Id, WeightId>) -> (usize, usize) {
        let operand = |id: &Id| &self.operands[id];
        let factors = || term.factors.iter().rev().flatten().map(|factor| factor.array);
        // A loop's last product is usually stored too, which gives its entry a second use.
        let rank = |id: &Id| {
            let Operand { at, uses } = operand(id);
            (!self.graph.is_input(*id), *uses > 2, at.words, *uses, at.holders.count_ones())
        };
        let Some(entry) = factors().min_by_key(rank) else { return (self.sites.latest, 0) };
        let Whereabouts { words, holders, .. } = operand(&entry).at;
        let site = self.sites.among(holders).unwrap_or_else(|| {
            let beside = factors().find_map(|id| self.sites.among(operand(&id).at.holders));
            self.sites.unless_crowded(beside.unwrap_or(self.sites.latest))
        });
        self.bring(entry, site);
        self.sites.latest = site;
        (site, words)
    }

    /// Gives the terms that lie on another device to a step of their own there, if its result is much less to move, or if
    /// a table's entries would otherwise be copied, and take room twice. Returns what is left, with its place unless a key has a say in that.
    fn split(&mut self, step: &'a Step) -> (Cow<'a, Step>, Option<usize>) {
        let (shape, mut words) = (step.source.shape, vec![0; self.sites.all.len()]);
        let mut has_products = vec![false; words.len()];
        let sites = Vec::from_iter(step.source.terms.iter().map(|term| {
            let (site, term_words) = self.place_of_term(term);
            words[site] += term_words;
            has_products[site] |= term.factors[1].is_some();
            site
        }));
        let main = (0..words.len()).max_by_key(|&site| (words[site], site == self.sites.latest));
        let (context, main) = (&self.frame.contexts[step.context], main.filter(|_| !step.switches_keys()));
        let (part_words, bounds) =
            (shape.words(context.chain.degree()), context.bounds(Moduli::Level(shape.limbs)).clone());
        let is_spread = words.iter().filter(|&&words| words > 0).count() > 1;
        let is_apart =
            |site: usize| is_spread && Some(site) != main && (has_products[site] || words[site] > 2 * part_words);
        if !(0..words.len()).any(is_apart) {
            return (Cow::Borrowed(step), main);
        }
        let terms = |is_wanted: &dyn Fn(usize) -> bool| {
            let wanted = step.source.terms.iter().zip(&sites).filter(|(_, site)| is_wanted(**site));
            Vec::from_iter(wanted.map(|(term, _)| term.clone()))
        };
        let mut rest = step.clone();
        rest.source.terms = terms(&|site| !is_apart(site));
        for site in (0..words.len()).filter(|&site| is_apart(site)) {
            let mut part = Step::new(self.frame.values.len(), step.context, shape);
            part.source.terms = terms(&|other| other == site);
            rest.source.terms.push(Term::of(part.result, shape));
            self.frame.values.push(Some(Value::temporary(&bounds)));
            let at = Whereabouts { words: part_words, holders: 1 << site, is_on_host: false, missed_uploads: 0 };
            self.operands.insert(part.result, Operand { at, uses: 1 });
            self.add(0, site, Cow::Owned(part));
        }
        (Cow::Owned(rest), main)
    }

    /// The place where the step would be done first.
    fn quickest(&mut self, step: &Step) -> usize {
        let is_key = |id: &Id| step.switches_keys() && step.inputs.contains(id);
        let reads =
            Vec::from_iter(distinct_reads(&[step]).into_iter().map(|id| (id, is_key(&id), self.operands[&id].at)));
        // Unless something calls it away, a step stays with most of its data.
        let data = |site| {
            reads
                .iter()
                .filter(|(_, is_key, at)| !is_key && holds(at.holders, site))
                .map(|read| read.2.words)
                .sum::<usize>()
        };
        let places = 0..self.sites.all.len();
        let natural = places.clone().max_by_key(|&site| (data(site), site == self.sites.latest)).unwrap_or(0);
        let chain = &self.frame.contexts[step.context].chain;
        let (cost, result_words) = (step.cpu_cost(chain), step.result_shape().words(chain.degree()));

        let time = |site: usize| {
            let own = &self.sites.all[site];
            let (mut start, mut moving, mut new_words, mut is_unwelcome) = (own.backlog + own.queued, 0, 0, false);
            for &(_, is_key, at) in reads.iter().filter(|(.., at)| !holds(at.holders, site)) {
                new_words += at.words;
                let Some(holder) = self.sites.among(at.holders) else {
                    is_unwelcome |= self.sites.is_crowded(site);
                    continue;
                };
                // A key is copied to stay, so only while there is plenty of room.
                is_unwelcome |= is_key && own.fullness(new_words) > 0.5;
                let words = if is_key { share_of_move(at.words, at.missed_uploads) } else { at.words };
                moving += GPU_VISIT + time_to_move(words);
                start = if at.is_on_host { start } else { start.max(self.sites.all[holder].backlog) };
            }
            is_unwelcome |=
                own.fullness(new_words + result_words) > 1.0 || (reads.is_empty() && self.sites.is_crowded(site));
            let evicting = if is_unwelcome { EVICTION_FACTOR * (LEAST_GAIN + time_to_move(new_words)) } else { 0 };
            let leaving = if site == natural { 0 } else { LEAST_GAIN };
            start + moving + evicting + leaving + time_on_device(Some(own.device), cost, 0)
        };
        let site = places.min_by_key(|&site| time(site)).unwrap_or(0);
        let was_missed =
            |(_, is_key, at): &&(_, bool, Whereabouts)| *is_key && at.holders != 0 && !holds(at.holders, natural);
        if site != natural {
            reads.iter().filter(was_missed).for_each(|&(id, ..)| self.frame.content(id).note_missed_upload());
        }
        site
    }
}
