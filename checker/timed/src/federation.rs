//! Sets of clock values that need not be convex, as unions of zones.

use crate::zone::Zone;

/// Its zones may overlap. Two are joined where that adds no value, so that a set that grows in small steps
/// does not end up in slices.
#[derive(Clone, Default)]
pub(crate) struct Federation(Vec<Zone>);

fn cover(zones: &[Zone], zone: &Zone) -> bool {
    zones.iter().any(|other| other.includes(zone))
        || zones.iter().position(|other| other.may_meet(zone)).is_some_and(|first| {
            zone.without(&zones[first]).iter().all(|part| pnc_net::deep(|| cover(&zones[first + 1..], part)))
        })
}

impl FromIterator<Zone> for Federation {
    fn from_iter<I: IntoIterator<Item = Zone>>(zones: I) -> Federation {
        let mut all = Federation::default();
        for zone in zones {
            all.add(zone);
        }
        all
    }
}

impl Federation {
    pub fn zones(&self) -> &[Zone] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, values: &[i64]) -> bool {
        self.0.iter().any(|zone| zone.contains(values))
    }

    pub fn covers(&self, zone: &Zone) -> bool {
        cover(&self.0, zone)
    }

    /// If that adds a value, gives the zone that it has become a part of.
    pub fn add(&mut self, zone: Zone) -> Option<&Zone> {
        if self.covers(&zone) {
            return None;
        }
        self.0.retain(|other| !zone.includes(other));
        self.0.push(zone);
        let last = self.0.len() - 1;
        for other in 0..last {
            let hull = self.0[last].hull(&self.0[other]);
            if self.covers(&hull) {
                self.0[last] = hull;
            }
        }
        let grown = self.0.pop()?;
        self.0.retain(|other| !grown.includes(other));
        self.0.push(grown);
        self.0.last()
    }

    /// The parts of a zone that lie in it.
    pub fn parts_of(&self, zone: &Zone) -> impl Iterator<Item = Zone> {
        self.0.iter().filter_map(|own| zone.clone().common(own))
    }

    pub fn without(&self, other: &Federation) -> Federation {
        let cut = |rest: Federation, by: &Zone| match rest.0.iter().any(|zone| zone.may_meet(by)) {
            true => rest.0.iter().flat_map(|zone| zone.without(by)).collect(),
            false => rest,
        };
        other.0.iter().fold(self.clone(), cut)
    }
}
