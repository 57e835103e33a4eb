//! A recorded call: what it computes, and from which values.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem::{ManuallyDrop, take};
use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::Shape;
use crate::operation::Operation;
use crate::ops::context::Context;
use crate::ops::op::Op;
use crate::residency::{self, Value};
use crate::runtime::Setup;
use crate::stats::Outcome;

/// Dropping a recipe drops those of its operands. Beyond this depth they wait in a list, which spares the stack.
const MOST_NESTED_DROPS: u32 = 32;

pub type Values = SmallVec<[Value; 2]>;

pub struct Recipe {
    pub context: Arc<Context>,
    pub setup: Setup,
    pub op: Op,
    /// Of the first operand, or of the result if there is none.
    pub shape: Shape,
    /// The main operand, and then the inputs. A square has its operand twice.
    pub operands: Values,
    /// How the statistics have counted the call, before it was known where it would run.
    pub counted: Option<(Operation, Outcome)>,
    /// SEAL's transparency check of the result has been put off.
    pub needs_check: bool,
}

impl Recipe {
    pub fn downcast(recipe: Arc<dyn residency::Recipe>) -> Arc<Self> {
        let recipe: Arc<dyn Any + Send + Sync> = recipe;
        recipe.downcast().expect("only the model check has recipes of another kind")
    }
}

impl Drop for Recipe {
    fn drop(&mut self) {
        // Neither has a destructor, so the program's thread-local and static objects can be dropped too.
        thread_local! {
            static DEPTH: Cell<u32> = const { Cell::new(0) };
            static PUT_OFF: RefCell<ManuallyDrop<Vec<Value>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
        }
        let depth = DEPTH.get();
        if depth == MOST_NESTED_DROPS {
            return PUT_OFF.with_borrow_mut(|values| values.extend(self.operands.drain(..)));
        }
        DEPTH.set(depth + 1);
        self.operands.clear();
        while depth == 0 && PUT_OFF.with_borrow(|values| !values.is_empty()) {
            drop(PUT_OFF.with_borrow_mut(|values| take(&mut **values)));
        }
        DEPTH.set(depth);
    }
}
