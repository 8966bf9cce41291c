#include "nembed/distances.hpp"

#include "bound_rows.hpp"

namespace nembed::python {
namespace {

using Ids = const Array<Id>&;
using Hashes = const Array<std::uint64_t>&;

// Points in any of their forms, with the arrays that they view.
struct BoundPoints {
  Points points;
  Index width;
  py::object kept;

  Index size() const { return row_count(points); }

  SparsePoints sparse() const {
    require(std::holds_alternative<SparsePoints>(points), "expected sparse points");
    return std::get<SparsePoints>(points);
  }

  Asked asked(Hashes hashes, Ids chosen) const {
    require_within(chosen, 0, Id(size()));
    return {points, sized(hashes, size()), {chosen.data(), std::size_t(chosen.size())}};
  }

  void require_like(const BoundPoints& other) const {
    require(points.index() == other.points.index() && width == other.width,
            "the queries do not fit");
  }
};

using Given = const BoundPoints&;

BoundPoints dense_points(const py::object& rows, bool wide) {
  const Rows& view = *rows.cast<const BoundRows&>();
  return {DensePoints{view, wide}, view.cols, rows};
}

BoundPoints sparse_points(const Array<Index>& starts, Ids columns, const Array<double>& values,
                          Index width) {
  const Index rows = checked_pattern(starts, columns, width);
  require_rising_columns(starts.data(), columns.data(), rows);
  return {SparsePoints{rows, starts.data(), columns.data(), sized(values, columns.size())}, width,
          py::make_tuple(starts, columns, values)};
}

BoundPoints bit_points(const Array<std::uint64_t>& words) {
  return {matrix(words), matrix(words).cols, words};
}

Measure measure_of(const std::string& name, double p) {
  const std::vector<std::string> names{"squares",  "manhattan",   "chebyshev",  "powers",
                                       "canberra", "bray_curtis", "mismatches", "jaccard"};
  const auto found = std::find(names.begin(), names.end(), name);
  require(found != names.end() && p > 0 && p <= 1024, "unknown measure");
  return {Measure::Kind(found - names.begin()), p};
}

template <class Fill>
py::tuple new_ranked(Index rows, Index k, const Fill& fill) {
  require(k > 0 && k < (1 << 28), "the number of neighbours is out of range");
  Array<Id> ids({rows, k});
  Array<double> ranks({rows, k});
  without_gil([&, out = Ranked{writable(ids), ranks.mutable_data()}] { fill(out); });
  return py::make_tuple(ids, ranks);
}

Array<std::uint64_t> hashes_of(Given data) {
  Array<std::uint64_t> hashes(data.size());
  without_gil([&, out = hashes.mutable_data()] { hash_rows(data.points, out); });
  return hashes;
}

py::tuple scan_points(const std::string& name, double p, Given queries, Hashes hashes, Ids chosen,
                      Given points, Ids members, Id first, Index k) {
  points.require_like(queries);
  require_within(members, 0, Id(points.size()));
  require(first >= 0 && first + points.size() < most_rows, "too many rows");
  const Asked asked = queries.asked(hashes, chosen);
  const std::span<const Id> among(members.data(), members.size());
  return new_ranked(chosen.size(), k, [&, measure = measure_of(name, p)](Ranked out) {
    scan(measure, asked, points.points, among, first, out);
  });
}

py::tuple walk_points(const std::string& name, double p, Given queries, Hashes hashes, Ids chosen,
                      Given points, Ids seeds, const std::optional<Array<Id>>& edges, Index beam,
                      Index k) {
  points.require_like(queries);
  const auto starts = matrix(seeds), graph = edges ? matrix(*edges) : Matrix<const Id>{};
  require(starts.rows == chosen.size() && (!edges || graph.rows == points.size()),
          "an array has the wrong size");
  require_within(seeds, -1, Id(points.size()));
  if (edges) require_within(*edges, -1, Id(points.size()));
  const Asked asked = queries.asked(hashes, chosen);
  return new_ranked(chosen.size(), k, [&, measure = measure_of(name, p)](Ranked out) {
    walk(measure, asked, points.points, starts, graph, beam, out);
  });
}

Array<Id> both_ways(Ids neighbors) {
  const auto ids = matrix(neighbors);
  require_within(neighbors, -1, Id(ids.rows));
  Array<Id> edges({ids.rows, 2 * ids.cols});
  without_gil([&, out = writable(edges)] { edges_both_ways(ids, out); });
  return edges;
}

py::tuple search_by_postings(Given queries, Hashes hashes, Ids chosen, Given points, Given postings,
                             const Array<double>& lengths, Index k) {
  points.require_like(queries);
  require(postings.size() == points.width && postings.width == points.size(),
          "the postings do not fit");
  const Asked asked = queries.asked(hashes, chosen);
  const auto known = points.sparse(), by_feature = postings.sparse();
  return new_ranked(chosen.size(), k, [&, squared = sized(lengths, known.rows)](Ranked out) {
    search_postings(asked, known, by_feature, squared, out);
  });
}

// Checked once, since it serves many batches.
class BoundSkimmer {
 public:
  BoundSkimmer(const Array<Index>& starts, Ids rows, const Array<float>& values,
               const Array<float>& lengths)
      : postings_(sparse_rows(starts, rows, values, lengths.size())),
        lengths_(lengths.data(), lengths.size()),
        kept_(py::make_tuple(starts, rows, values, lengths)) {}

  Array<Id> skim(Given queries, Hashes hashes, Ids chosen, Index budget, Index k) const {
    queries.sparse();
    require(queries.width == postings_.rows, "the queries do not fit");
    require(k > 0 && k < (1 << 28) && budget > 0 && budget < (1 << 28), "a count is out of range");
    const Asked asked = queries.asked(hashes, chosen);
    Array<Id> ids({Index(chosen.size()), k});
    without_gil(
        [&, out = writable(ids)] { skim_postings(asked, postings_, lengths_, budget, out); });
    return ids;
  }

 private:
  SparseRows postings_;
  std::span<const float> lengths_;
  py::object kept_;
};

}  // namespace

void bind_distances(py::module_& module) {
  py::class_<BoundPoints>(module, "Points", py::module_local())
      .def_static("dense", dense_points)
      .def_static("sparse", sparse_points)
      .def_static("bits", bit_points)
      .def("hashes", hashes_of);
  py::class_<BoundSkimmer>(module, "Skimmer", py::module_local())
      .def(py::init<const Array<Index>&, Ids, const Array<float>&, const Array<float>&>())
      .def("skim", &BoundSkimmer::skim);
  module.attr("tie_bits") = tie_bits;
  module.def("scan", scan_points);
  module.def("walk", walk_points);
  module.def("edges_both_ways", both_ways);
  module.def("search_postings", search_by_postings);
}

}  // namespace nembed::python
