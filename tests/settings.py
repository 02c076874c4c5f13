from svbrdf.config import NetworkConfig, SceneConfig, from_dict

MAP_ERRORS = "normal_degrees", "normal_rmse", "diffuse_rmse", "roughness_rmse", "specular_rmse"
METRICS = "relight_rmse", *MAP_ERRORS, "roughness_correlation"


def network_config(**settings):
    return from_dict(NetworkConfig, settings, "network")


def scene_config(**settings):
    return from_dict(SceneConfig, settings, "scene")
