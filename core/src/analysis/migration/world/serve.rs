//! How one request is served.

use super::{Counts, Deployment, GROUPS, Machine, World};
use crate::placement::{NOWHERE, SharedKeys};
use crate::replay::{Cache, Outcome, drive};
use crate::store::ShadowItem;
use crate::traffic::random::{mix, unit};
use crate::traffic::{Access, Note, Op};

/// A request as one machine gets it.
#[derive(Clone, Copy)]
struct Routed {
    machine: usize,
    request: Access,
}

impl Deployment {
    /// Whether the application host at `host`, from 0 to 1, has this list at `time`.
    fn has_reached(&self, host: f64, time: u64) -> bool {
        host < self.hosts
            && time >= self.start
            && (time - self.start) as f64 >= host / self.hosts * self.rollout as f64
    }

    #[inline(always)]
    fn route(&self, index: usize, request: &Access, machines: &[Machine]) -> Option<Routed> {
        let mut machine = usize::try_from(self.owners[index]).ok()?;
        let mut request = Access { id: request.id ^ self.salt, ..*request };
        if !machines[machine].reachable {
            let (spares, ttl) = machines[machine].stand_ins.as_ref()?;
            machine = spares[(mix(request.id) % spares.len() as u64) as usize] as usize;
            request.ttl = if request.ttl == 0 { *ttl } else { request.ttl.min(*ttl) };
        }
        Some(Routed { machine, request })
    }
}

/// Where a request goes: its own server, any other that it concerns, and whether a read that
/// misses goes on to that one.
type Routes = (Option<Routed>, Option<Routed>, bool);

/// The routes from the application host at `host`, while several lists are about.
fn routes_among(
    lists: &[Deployment],
    (host, time): (f64, u64),
    route: impl Fn(&Deployment) -> Option<Routed>,
) -> Routes {
    let held = lists.iter().rposition(|list| list.has_reached(host, time)).unwrap_or(0);
    let reads_old = held > 0 && time < lists[held].reads_old_until;
    let other = if reads_old {
        lists.get(held - 1)
    } else {
        lists.get(held + 1).filter(|next| next.mirrored)
    };
    let own = route(&lists[held]);
    let place = |routed: &Routed| (routed.machine, routed.request.id);
    let other = other.and_then(route).filter(|other| Some(place(other)) != own.as_ref().map(place));
    (own, other, reads_old)
}

impl World {
    pub(in crate::analysis::migration) fn play(&mut self, requests: &[Access], keys: &SharedKeys) {
        for Deployment { fleet, owners, machines, .. } in &mut self.deployments {
            owners.resize(requests.len(), 0);
            fleet.locate_shared(keys, owners);
            for owner in owners {
                *owner = machines.get(*owner as usize).map_or(NOWHERE, |&machine| machine as i32);
            }
        }
        match (self.deployments.len(), &self.copying) {
            (0, _) => {}
            (1, None) => self.serve::<true>(requests),
            _ => self.serve::<false>(requests),
        }
        self.requests_seen += requests.len() as u64;
    }

    /// `SETTLED` means one list and no copying, which is how a world spends most of its time.
    #[inline(never)]
    fn serve<const SETTLED: bool>(&mut self, requests: &[Access]) {
        let Self { caches, machines, deployments, versions, copying, counts, .. } = self;
        let (epoch, requests_seen) = (self.epoch, self.requests_seen);
        let (newest, machines) = (&deployments[deployments.len() - 1], machines.as_slice());
        let owners = &newest.owners[..requests.len()];
        let serve = |caches: &mut [Cache], index: usize| {
            let time = requests[index].time;
            let request = Access { time: epoch + time, ..requests[index] };
            let route = |list: &Deployment| list.route(index, &request, machines);
            let (own, other, reads_other) = if SETTLED {
                (newest.route(index, &request, machines), None, false)
            } else {
                let reachable = |index: u32| machines[index as usize].reachable;
                copying.take_if(|copy| !copy.advance(time, request.time, caches, reachable));
                routes_among(deployments, (unit(mix(requests_seen + index as u64)), time), route)
            };
            let version =
                versions.as_ref().and_then(|all| all.get(&request.id)).copied().unwrap_or(0);
            if request.op == Op::Get {
                match read(caches, counts, own, other.filter(|_| reads_other), version) {
                    Some(stamp) => counts.stale_reads += u64::from(stamp != version),
                    None => counts.misses_by_group[request.id as usize % GROUPS] += 1,
                }
            } else {
                let stamp = match versions {
                    Some(versions) if outdates_copies(&request) => {
                        versions.insert(request.id, version.wrapping_add(1));
                        version.wrapping_add(1)
                    }
                    _ => version,
                };
                write(caches, counts, [own, other], version, stamp);
            }
        };
        drive(caches, requests, |index| owners[index], serve);
    }
}

/// The version that a read finds, if it hits.
#[inline(always)]
fn read(
    caches: &mut [Cache],
    counts: &mut Counts,
    own: Option<Routed>,
    old: Option<Routed>,
    version: u32,
) -> Option<u32> {
    if let Some(Routed { machine, request }) = &own {
        counts.requests[*machine] += 1;
        if old.is_some() {
            caches[*machine].advance_to(request.time);
        }
    }
    if let Some(old) =
        old.filter(|_| own.is_none_or(|own| caches[own.machine].peek(own.request.id).is_none()))
    {
        counts.requests[old.machine] += 1;
        if let Some(item) = caches[old.machine].read(&old.request) {
            counts.old_server_hits += 1;
            if let Some(own) = own {
                caches[own.machine].add(ShadowItem { fingerprint: own.request.id, ..item });
            }
            return Some(item.stamp);
        }
    }
    let Routed { machine, request } = own?;
    match caches[machine].apply(&request, version) {
        Outcome::Hit(stamp) => Some(stamp),
        _ => None,
    }
}

/// True even of a write that is lost on the way. An `add` or a refill stores the current value.
fn outdates_copies(request: &Access) -> bool {
    request.op.changes_value()
        && request.op != Op::Add
        && !matches!(request.note, Note::Refill | Note::Refused)
}

fn write(
    caches: &mut [Cache],
    counts: &mut Counts,
    targets: [Option<Routed>; 2],
    version: u32,
    stamp: u32,
) {
    for Routed { machine, request } in targets.into_iter().flatten() {
        counts.requests[machine] += 1;
        // Editing a stale value leaves it stale.
        let edits = matches!(request.op, Op::Append | Op::Incr);
        let stale = edits
            .then(|| caches[machine].peek(request.id))
            .flatten()
            .filter(|item| item.stamp != version);
        caches[machine].apply(&request, stale.map_or(stamp, |item| item.stamp));
    }
}
