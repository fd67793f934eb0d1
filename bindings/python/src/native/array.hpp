#pragma once

#include <pybind11/pybind11.h>

#include <cstddef>
#include <string>
#include <type_traits>

namespace py = pybind11;

// The elements of a NumPy array, in C order. Making and destroying one needs the GIL; using it does not.
// It goes through the buffer protocol, since py::array from pybind11 before 2.12 misreads the arrays of NumPy 2.
template <typename T> class Array {
  public:
    explicit Array(const py::handle &source)
        : object_(numpy("ascontiguousarray")(source, type())), buffer_(object_.request(!std::is_const_v<T>)) {}

    static Array empty(size_t size) { return Array(numpy("empty")(size, type())); }

    const py::buffer &object() const { return object_; }
    size_t size() const { return static_cast<size_t>(buffer_.size); }
    T *data() const { return static_cast<T *>(buffer_.ptr); }
    T &operator[](size_t index) const { return data()[index]; }

  private:
    static py::object numpy(const char *name) { return py::module_::import("numpy").attr(name); }
    static std::string type() {
        const char kind = std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
        return kind + std::to_string(sizeof(T));
    }

    py::buffer object_;
    py::buffer_info buffer_;
};
