package apple

import (
	"slices"
	"unsafe"

	"asiai-proxy/probes/dylib"
)

// A ref is a CoreFoundation object. It is no Go pointer: some are tagged values, not addresses.
type ref = uintptr

const utf8Encoding = 0x08000100

// coreFoundation wraps the few calls needed. The library crashes on NULL and on an object of
// the wrong type, beyond the reach of recover, so the methods check for both.
type coreFoundation struct {
	releaseRef                          func(ref)
	typeOf                              func(ref) uint64
	arrayType, dataType, dictionaryType func() uint64
	stringType, numberType, booleanType func() uint64
	number                              func(number ref, kind int64, value *int64) bool
	isTrue                              func(boolean ref) bool
	newString                           func(allocator ref, text string, encoding uint32) ref
	copyString                          func(s ref, buffer *byte, size int64, encoding uint32) bool
	dictionaryValue                     func(dictionary, key ref) ref
	mutableCopy                         func(allocator ref, capacity int64, dictionary ref) ref
	arrayCount                          func(ref) int64
	arrayValue                          func(array ref, index int64) ref
	dataLength                          func(ref) int64
	dataBytes                           func(ref) *byte

	buffer [128]byte
}

func (cf *coreFoundation) bind(path string) error {
	return dylib.Bind(path, dylib.Symbols{
		"CFRelease":                     &cf.releaseRef,
		"CFGetTypeID":                   &cf.typeOf,
		"CFArrayGetTypeID":              &cf.arrayType,
		"CFDataGetTypeID":               &cf.dataType,
		"CFDictionaryGetTypeID":         &cf.dictionaryType,
		"CFStringGetTypeID":             &cf.stringType,
		"CFNumberGetTypeID":             &cf.numberType,
		"CFBooleanGetTypeID":            &cf.booleanType,
		"CFNumberGetValue":              &cf.number,
		"CFBooleanGetValue":             &cf.isTrue,
		"CFStringCreateWithCString":     &cf.newString,
		"CFStringGetCString":            &cf.copyString,
		"CFDictionaryGetValue":          &cf.dictionaryValue,
		"CFDictionaryCreateMutableCopy": &cf.mutableCopy,
		"CFArrayGetCount":               &cf.arrayCount,
		"CFArrayGetValueAtIndex":        &cf.arrayValue,
		"CFDataGetLength":               &cf.dataLength,
		"CFDataGetBytePtr":              &cf.dataBytes,
	})
}

func (cf *coreFoundation) release(objects ...ref) {
	for _, object := range objects {
		if object != 0 {
			cf.releaseRef(object)
		}
	}
}

func (cf *coreFoundation) is(object ref, typeID func() uint64) bool {
	return object != 0 && cf.typeOf(object) == typeID()
}

// create returns a string that the caller must release, or NULL for an empty one.
func (cf *coreFoundation) create(text string) ref {
	if text == "" {
		return 0
	}
	return cf.newString(0, text, utf8Encoding)
}

func (cf *coreFoundation) text(s ref) string {
	if s == 0 || !cf.copyString(s, &cf.buffer[0], int64(len(cf.buffer)), utf8Encoding) {
		return ""
	}
	return dylib.Text(cf.buffer[:])
}

// bytes copies an object's data, if it is data.
func (cf *coreFoundation) bytes(object ref) []byte {
	if !cf.is(object, cf.dataType) {
		return nil
	}
	return slices.Clone(unsafe.Slice(cf.dataBytes(object), cf.dataLength(object))) //nolint:gosec // the object's own length
}

// lookUp borrows a dictionary's value, if it has the type wanted.
func (cf *coreFoundation) lookUp(dictionary, key ref, typeID func() uint64) (ref, bool) {
	if !cf.is(dictionary, cf.dictionaryType) {
		return 0, false
	}
	value := cf.dictionaryValue(dictionary, key)
	return value, cf.is(value, typeID)
}
