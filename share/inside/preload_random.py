"""Gives each child of a template its own random numbers, wherever a new interpreter would have had
its own. What an import seeded with a constant stays as it is. lib/sandbox/jail/preload calls it.
"""

import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

# A larger seed is taken to have come from the kernel.
CONSTANT_SEED_END = 1 << 64
TORCH_CONSTANT_SEED_END = 1 << 32

# By id, each generator that was seeded during the imports, and whether with a constant.
seeded: "dict[int, tuple[object, bool]]" = {}
replaced: "list[tuple[object, str, object]]" = []
child_steps: "list[Callable[[], object]]" = []
is_watching = True


def is_constant(seed: object) -> bool:
    if isinstance(seed, (list, tuple)):
        return all(map(is_constant, seed))
    if hasattr(seed, "__index__") and not getattr(seed, "ndim", 0):
        return bool(abs(seed.__index__()) < CONSTANT_SEED_END)
    return isinstance(seed, str)


def watch(owner: object, name: str, generator: object = None) -> None:
    """Wraps a method that seeds. Without `generator` it is unbound."""
    original = getattr(owner, name)

    def wrapper(*arguments: object, **keywords: object) -> object:
        if is_watching:
            target, *rest = arguments if generator is None else (generator, *arguments)
            seed = rest[0] if rest else keywords.get("a", keywords.get("seed"))
            seeded[id(target)] = (target, is_constant(seed))
        return original(*arguments, **keywords)

    replaced.append((owner, name, original))
    setattr(owner, name, wrapper)


def global_bits(numpy_random: "Any") -> object:
    return getattr(numpy_random.mtrand._rand, "_bit_generator", numpy_random.mtrand._rand)


def watch_module(module: "Any") -> None:
    if module.__name__ == "random" and hasattr(module, "_inst"):
        watch(module.Random, "seed")
        watch(module, "seed", module._inst)
    elif hasattr(module, "mtrand"):
        watch(module, "seed", global_bits(module))


class Finder:
    """Has a module watched as soon as it has run."""

    @staticmethod
    def find_spec(name: str, path: "Any" = None, target: object = None) -> "Any":
        if name not in ("random", "numpy.random"):
            return None
        spec = sys.modules["_frozen_importlib_external"].PathFinder.find_spec(name, path)
        if not hasattr(getattr(spec, "loader", None), "exec_module"):
            return None

        def execute(module: object) -> None:
            del spec.loader.exec_module
            spec.loader.exec_module(module)
            if is_watching:
                watch_module(module)

        spec.loader.exec_module = execute
        return spec


def watch_seeding() -> None:
    sys.meta_path.insert(0, Finder)
    for name in ("random", "numpy.random"):
        if name in sys.modules:
            watch_module(sys.modules[name])


def stop_watching() -> None:
    global is_watching
    is_watching = False
    sys.meta_path[:] = [each for each in sys.meta_path if id(each) != id(Finder)]
    for owner, name, original in replaced:
        if getattr(getattr(owner, name), "__module__", None) == __name__:
            setattr(owner, name, original)


def in_child(function: "Callable[..., object]", *arguments: object) -> None:
    child_steps.append(lambda: function(*arguments))


def instances(objects: "list[Any]", base: type) -> "list[Any]":
    types = {each for each in set(map(type, objects)) if base in each.__mro__}
    return [each for each in objects if type(each) in types]


def find_in_random(random: "Any", objects: "list[Any]") -> None:
    for generator in instances(objects, random.Random):
        is_global = generator is random._inst  # the module seeds that one after each fork
        if seeded.get(id(generator), (None, False))[1]:
            if is_global:
                in_child(generator.setstate, generator.getstate())
        elif not is_global and not isinstance(generator, random.SystemRandom):
            in_child(random.Random.seed, generator)


def reseed_sequence(sequence: "Any") -> None:
    kept = ("spawn_key", "pool_size", "n_children_spawned")
    sequence.__init__(**{name: getattr(sequence, name) for name in kept})


def reseed_bits(bits: "Any") -> None:
    bits.state = type(bits)(bits._seed_seq).state


def drop_cached_gaussian(legacy: "Any") -> None:
    legacy.set_state(legacy._bit_generator.state)


def find_in_numpy(random: "Any", objects: "list[Any]") -> None:
    if not hasattr(random, "BitGenerator"):  # before 1.19
        if not seeded.get(id(global_bits(random)), (None, False))[1]:
            in_child(random.seed)
        return
    sequences = [s for s in instances(objects, random.SeedSequence) if not is_constant(s.entropy)]
    unseeded = [
        bits
        for bits in instances(objects, random.BitGenerator)
        if bits._seed_seq in sequences or not seeded.get(id(bits), (None, True))[1]
    ]
    for sequence in sequences:
        in_child(reseed_sequence, sequence)
    for bits in unseeded:
        in_child(reseed_bits, bits)
    for legacy in instances(objects, random.RandomState):
        if legacy._bit_generator in unseeded and legacy.get_state(legacy=False)["has_gauss"]:
            in_child(drop_cached_gaussian, legacy)


def renew_authkey(process: "Any") -> None:
    process.current_process().authkey = os.urandom(32)


def find_generators() -> None:
    gc.unfreeze()
    objects = gc.get_objects()
    modules: "dict[str, Any]" = sys.modules
    if hasattr(modules.get("random"), "_inst"):
        find_in_random(modules["random"], objects)
    if "numpy.random" in modules:
        find_in_numpy(modules["numpy.random"], objects)
    torch = getattr(modules.get("torch"), "default_generator", None)
    if torch and torch.initial_seed() >= TORCH_CONSTANT_SEED_END:
        in_child(torch.seed)
    if "_ssl" in modules:
        in_child(lambda: modules["_ssl"].RAND_add(os.urandom(32), 32.0))
    if "multiprocessing.process" in modules:
        in_child(renew_authkey, modules["multiprocessing.process"])
    seeded.clear()


def reseed() -> None:
    for step in child_steps:
        step()
