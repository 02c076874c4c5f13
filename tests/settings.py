from svbrdf.config import NetworkConfig, SceneConfig, from_dict


def network_config(**settings):
    return from_dict(NetworkConfig, settings, "network")


def scene_config(**settings):
    return from_dict(SceneConfig, settings, "scene")
