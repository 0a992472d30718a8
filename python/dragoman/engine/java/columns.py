"""Reads one getter from many Java objects in a single call.

A call from Python costs microseconds and holds the GIL, which adds up over a million references. Here a getter
becomes a Java function, and a stream applies it.
"""

from functools import cache
from typing import Any

import jpype
from java.lang import Object, String
from java.lang.invoke import MethodHandleProxies, MethodHandles
from java.util import Arrays, Iterator
from java.util.function import Function, ToLongFunction
from org.apache.commons.collections4 import IteratorUtils


@cache
def _getter(owner: Any, name: str, interface: Any) -> Any:
    method = (Object if name == "toString" else owner).class_.getMethod(name)
    handle = MethodHandles.publicLookup().unreflect(method)
    return MethodHandleProxies.asInterfaceInstance(interface, handle)


class Column:
    """A list of Java objects that stays in Java."""

    def __init__(self, items: Any, owner: Any) -> None:
        """`items` is a Java list, array or iterator, and `owner` the public type that declares their getters."""
        if isinstance(items, jpype.JArray):
            items = Arrays.asList(items)
        elif isinstance(items, Iterator):
            items = IteratorUtils.toList(jpype.JObject(items, Iterator))
        self.items = items
        self._owner = owner

    def __len__(self) -> int:
        return self.items.size()

    def __getitem__(self, index: int) -> Any:
        return self.items.get(index)

    def get(self, name: str, owner: Any = Object) -> Column:
        return Column(self.items.stream().map(_getter(self._owner, name, Function)).toList(), owner)

    def numbers(self, name: str) -> list[int]:
        array = self.items.stream().mapToLong(_getter(self._owner, name, ToLongFunction)).toArray()
        return memoryview(bytes(array)).cast("q").tolist()

    def texts(self, name: str = "toString") -> list[str]:
        """For results that are never null and hold no NUL."""
        return String.join("\0", self.get(name).items).split("\0") if len(self) else []
