package apple

import (
	"errors"

	"asiai-proxy/probes/dylib"
)

// A registry reads the IORegistry, IOKit's tree of drivers.
type registry struct {
	cf          coreFoundation
	matching    func(class string) ref
	matches     func(port uint32, matching ref, iterator *uint32) int32 // consumes matching
	children    func(entry uint32, plane string, iterator *uint32) int32
	next        func(iterator uint32) uint32
	isValid     func(iterator uint32) int32
	release     func(object uint32) int32
	getName     func(entry uint32, name *[128]byte) int32
	newProperty func(entry uint32, key, allocator ref, options uint32) ref
}

func openRegistry(p Paths) (*registry, error) {
	r := &registry{}
	return r, errors.Join(r.cf.bind(p.CoreFoundation), dylib.Bind(p.IOKit, dylib.Symbols{
		"IOServiceMatching": &r.matching, "IOServiceGetMatchingServices": &r.matches,
		"IORegistryEntryGetChildIterator": &r.children, "IORegistryEntryCreateCFProperty": &r.newProperty,
		"IORegistryEntryGetName": &r.getName, "IOIteratorNext": &r.next, "IOIteratorIsValid": &r.isValid, "IOObjectRelease": &r.release,
	}))
}

// services visits the services of a class, and reports whether it saw them all.
func (r *registry) services(class string, visit func(entry uint32)) (whole bool) {
	var iterator uint32
	return r.matches(0, r.matching(class), &iterator) == 0 && r.each(iterator, visit)
}

// childrenOf visits an entry's children, and reports whether it saw them all.
func (r *registry) childrenOf(entry uint32, visit func(entry uint32)) (whole bool) {
	var iterator uint32
	return r.children(entry, "IOService", &iterator) == 0 && r.each(iterator, visit)
}

// each uses up an iterator. A change to the registry cuts it short.
func (r *registry) each(iterator uint32, visit func(entry uint32)) (whole bool) {
	if iterator == 0 {
		return true
	}
	defer r.release(iterator)
	for entry := r.next(iterator); entry != 0; entry = r.next(iterator) {
		visit(entry)
		r.release(entry)
	}
	return r.isValid(iterator) != 0
}

func (r *registry) name(entry uint32) string {
	var name [128]byte
	if r.getName(entry, &name) != 0 {
		return ""
	}
	return dylib.Text(name[:])
}

// property returns a value that the caller must release, or NULL.
func (r *registry) property(entry uint32, name string) ref {
	key := r.cf.create(name)
	defer r.cf.release(key)
	return r.newProperty(entry, key, 0, 0)
}
