//! A profile's running drivers, as one source of kernels.

use driftcheck::internals::build_facts::{self, architecture};
use driftcheck::internals::error::{Error, Result, unknown};
use driftcheck::internals::kernel::{Kernels, Offers, REFERENCE, Reply, Request};
use driftcheck::internals::suite::Profile;
use driftcheck::internals::tensor::Tensor;

use super::driver::{Driver, Program};

pub struct Session {
    pub drivers: Vec<Driver>,
    offers: Offers,
}

/// A run is never mislabelled: what a driver says of itself must fit the profile.
fn check_label(driver: &Driver, profile: &Profile) -> Result<(), String> {
    let (greeting, expected) = (&driver.greeting, architecture(&profile.target));
    if greeting.facts.contains_key("triple") {
        // A driver's own `env` and runner count too.
        let mut profile = profile.clone();
        profile.env.extend(driver.program.env.clone());
        profile.runner = driver.program.runner.clone();
        build_facts::check(&greeting.facts, &profile)?;
    }
    match &greeting.target {
        Some(target) if architecture(target) != expected => Err(format!(
            "profile {} is for {expected}, but this driver was built for {target}",
            profile.name
        )),
        _ if greeting.offers.pairs().next().is_none() => {
            Err("this driver offers no kernel".to_string())
        }
        _ => Ok(()),
    }
}

impl Session {
    pub(super) fn start<'a>(
        profile: &Profile,
        programs: impl Iterator<Item = &'a Program>,
    ) -> Result<Self> {
        let mut session = Self {
            drivers: Vec::new(),
            offers: Offers::default(),
        };
        for program in programs {
            let driver = Driver::start(program)?;
            check_label(&driver, profile).map_err(|cause| program.place.error(cause))?;
            for (kernel, op) in driver.greeting.offers.pairs() {
                if !session.offers.add(kernel, op) && kernel != REFERENCE {
                    return Err(program.place.error(format!(
                        "another driver of {} also offers {op} as kernel `{kernel}`",
                        profile.name
                    )));
                }
            }
            session.drivers.push(driver);
        }
        Ok(session)
    }

    pub fn require(&self, kernel: &str, op: &str) -> Result<()> {
        let known = self
            .offers
            .pairs()
            .filter(|&(_, offered)| offered == op)
            .map(|(kernel, _)| kernel);
        if self.offers.has(kernel, op) {
            Ok(())
        } else {
            Err(Error::new(unknown(&format!("{op} kernel"), kernel, known)))
        }
    }

    /// At least one and up to `count` sessions, each with its own process of just the driver that has the kernel.
    pub fn into_workers(mut self, kernel: &str, op: &str, count: usize) -> Result<Vec<Self>> {
        self.drivers
            .retain(|driver| driver.greeting.offers.has(kernel, op));
        let another = |_| {
            Ok(Self {
                drivers: vec![Driver::start(&self.drivers[0].program)?],
                offers: self.offers.clone(),
            })
        };
        let mut sessions = (1..count).map(another).collect::<Result<Vec<_>>>()?;
        sessions.push(self);
        Ok(sessions)
    }

    fn driver_of(&mut self, kernel: &str, op: &str) -> Option<&mut Driver> {
        self.drivers
            .iter_mut()
            .find(|driver| driver.greeting.offers.has(kernel, op))
    }
}

impl Kernels for Session {
    fn offers(&self) -> &Offers {
        &self.offers
    }

    fn call(&mut self, request: &Request, inputs: &[Tensor]) -> Reply {
        match self.driver_of(&request.kernel, &request.op) {
            Some(driver) => driver.call(request, inputs),
            None => Reply::Error(format!(
                "no driver offers {} as kernel `{}`",
                request.op, request.kernel
            )),
        }
    }
}
