#pragma once

namespace pointmill {

/// Where a voxel model's time went. The steps of different files overlap.
struct StepSeconds {
  double reading = 0;  ///< With the checks of the scan.
  double normals = 0;
  double grid_sampling = 0;  ///< With making the features.
  double network = 0;        ///< With the copies to and from a GPU.
  double mapping_back = 0;
  double writing = 0;  ///< Or comparing with the truth.

  StepSeconds& operator+=(const StepSeconds& more) {
    reading += more.reading;
    normals += more.normals;
    grid_sampling += more.grid_sampling;
    network += more.network;
    mapping_back += more.mapping_back;
    writing += more.writing;
    return *this;
  }
};

}  // namespace pointmill
