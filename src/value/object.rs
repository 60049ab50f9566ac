//! Handles: values such as RDDs and regexes, whose contents live outside the arena.

#![allow(unsafe_code, reason = "keeps a reference count in the arena's raw memory")]

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{Arena, Tag, Value, View};

/// What a handle points to.
pub trait Object: Any + Send + Sync {
    /// The name that `type_of` gives.
    fn type_name(&self) -> &'static str;

    /// What `print` shows.
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.type_name())
    }

    /// Unless a type says otherwise, a handle equals only its own copies.
    fn equals(&self, other: &dyn Object) -> bool {
        std::ptr::addr_eq(self, other)
    }
}

impl dyn Object {
    #[inline]
    pub fn downcast<T: Object>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

impl Arena {
    pub fn object(&self, object: impl Object) -> Value<'_> {
        self.shared_object(Arc::new(object))
    }

    pub fn shared_object(&self, object: Arc<dyn Object>) -> Value<'_> {
        let record = self.alloc(size_of_val(&object)).cast::<Arc<dyn Object>>();
        // SAFETY: the memory is fresh, aligned and large enough. The list sees to it that the handle is dropped once.
        unsafe { record.write(object) };
        self.with_extras(|extras| extras.objects.push(record.expose_provenance()));
        Value::pointing(Tag::Foreign, record, 0)
    }
}

impl<'a> Value<'a> {
    #[inline]
    pub fn as_object<T: Object>(self) -> Option<&'a T> {
        if let View::Foreign(object) = self.view() { object.downcast() } else { None }
    }

    /// Like [`Value::as_object`], to be kept.
    pub fn to_object<T: Object>(self) -> Option<Arc<T>> {
        let View::Foreign(object) = self.view() else { return None };
        (object.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
    }
}
