// Embree 3's spheres, one ray at a time.
#include "rivals.h"

#ifdef WITH_EMBREE
#include <embree3/rtcore.h>

namespace {

class Spheres final : public Index {
  public:
    explicit Spheres(const Scene &scene) : scene(scene) {}

    void fill() override {
        using Sphere = std::array<float, 4>;
        tree.reset(rtcNewScene(device.get()));
        rtcSetSceneBuildQuality(tree.get(), RTC_BUILD_QUALITY_HIGH);
        RTCGeometry geometry = rtcNewGeometry(device.get(), RTC_GEOMETRY_TYPE_SPHERE_POINT);
        auto *spheres = static_cast<Sphere *>(rtcSetNewGeometryBuffer(
            geometry, RTC_BUFFER_TYPE_VERTEX, 0, RTC_FORMAT_FLOAT4, sizeof(Sphere), scene.count()));
        if (spheres == nullptr) throw std::runtime_error("Embree could not make its spheres");
        for (uint32_t row = 0; row < scene.count(); row++) {
            const auto [x, y, z] = scene.points[row];
            spheres[row] = {x, y, z, scene.body_radii[row]};
        }
        rtcCommitGeometry(geometry);
        rtcAttachGeometry(tree.get(), geometry);
        rtcReleaseGeometry(geometry);
        rtcCommitScene(tree.get());
    }

    void cast(const std::vector<Path> &paths, Answers *answers) override {
        RTCIntersectContext context;
        rtcInitIntersectContext(&context);
        for (const auto &[from, way] : paths) {
            RTCRayHit query;
            query.ray = {from[0], from[1], from[2], 0, way[0], way[1], way[2], 0, 1, ~0U, 0, 0};
            query.hit.geomID = query.hit.primID = query.hit.instID[0] = RTC_INVALID_GEOMETRY_ID;
            rtcIntersect1(tree.get(), &context, &query);
            if (answers != nullptr)
                answers->add_list(&query.hit.primID, query.hit.geomID == RTC_INVALID_GEOMETRY_ID ? 0 : 1);
        }
    }

  private:
    const Scene &scene;
    std::unique_ptr<RTCDeviceTy, decltype(&rtcReleaseDevice)> device{rtcNewDevice("threads=1"), rtcReleaseDevice};
    std::unique_ptr<RTCSceneTy, decltype(&rtcReleaseScene)> tree{nullptr, rtcReleaseScene};
};

std::unique_ptr<Index> make_spheres(const Scene &scene, const Question & /*question*/) {
    return std::make_unique<Spheres>(scene);
}

} // namespace

const Rival embree{"Embree", make_spheres, RTC_VERSION_MAJOR, RTC_VERSION_MINOR};
#else
const Rival embree{"Embree"};
#endif
