//! A user's program. The test writes its manifest.

use sealjet::plan::{Plan, PlanError};

fn main() -> Result<(), PlanError> {
    let plan = Plan::builder(4, &[17]).build()?;
    let mut product = [1, 2, 0, 0];
    plan.multiply(&mut product, &[3, 0, 0, 1])?;
    println!("(1 + 2x)(3 + x^3) = {product:?}");
    Ok(())
}
