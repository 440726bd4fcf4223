"""Ray casting: meshes in the camera's frame, lit and laid over a photo."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from hf_pose3d.core import Camera
from hf_pose3d.core.errors import import_extra


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    first, second, third = vertices[faces.T]
    of_faces = np.cross(second - first, third - first)
    sums = np.column_stack([np.bincount(faces.ravel(), axis.repeat(3), len(vertices)) for axis in of_faces.T])
    return sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12)


class Stage:
    """Meshes of (V, 3) vertices that share their `faces`."""

    def __init__(self, meshes: Sequence[np.ndarray], faces: np.ndarray, camera: Camera) -> None:
        self.meshes, self.faces, self.camera = np.array(meshes, np.float32), faces, camera
        self.scene = import_extra("embreex.rtcore_scene", "render").EmbreeScene()
        for mesh in self.meshes:
            import_extra("embreex.mesh_construction", "render").TriangleMesh(self.scene, mesh, faces.astype(np.int32))

    def first_hits(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the lines of sight to (N, 3) points: the mesh that is met first or -1, and how far in front of them."""
        distances = np.linalg.norm(points, axis=1)
        hits = self._cast(np.zeros(3), points / distances[:, None])
        return hits["geomID"], distances - hits["tfar"]

    def paint(self, colours: np.ndarray, photo: np.ndarray, rng: np.random.Generator) -> tuple[Image.Image, np.ndarray]:
        """The picture of meshes with (M, V, 3) `colours`, and each pixel's mesh or -1."""
        height, width = photo.shape[:2]
        is_near = np.zeros((height, width), bool)
        for outline in self.camera.project(self.meshes):
            (left, top), (right, bottom) = np.clip([outline.min(0), outline.max(0) + 1], 0, (width, height)).astype(int)
            is_near[top:bottom, left:right] = True
        pixels = np.argwhere(is_near)
        rays = self.camera.back_project(pixels[:, ::-1] + 0.5, np.ones(len(pixels)))
        hits = self._cast(np.zeros(3), rays)
        is_hit = hits["geomID"] >= 0
        mesh, face, u, v = (hits[name][is_hit] for name in ("geomID", "primID", "u", "v"))
        corners = self._light(colours, photo, rng)[mesh[:, None], self.faces[face]]

        layer, owners = np.zeros((height, width, 4), np.float32), np.full((height, width), -1)
        covered = tuple(pixels[is_hit].T)
        layer[covered] = np.insert(np.einsum("cn,ncd->nd", [1 - u - v, u, v], corners), 3, 1, axis=1)
        owners[covered] = mesh
        # Soft edges and shared grain, so that a sharp outline does not give people away.
        layer = gaussian_filter(layer, rng.uniform(0.5, 0.9), radius=2, axes=(0, 1))
        grain = rng.uniform(0, 4) * rng.standard_normal((height, width, 1), np.float32)
        picture = 255 * layer[..., :3] + (1 - layer[..., 3:]) * photo + grain
        return Image.fromarray(picture.clip(0, 255).astype(np.uint8)), owners

    def _light(self, colours: np.ndarray, photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A sun that casts shadows and a sky, both tinted by the photo."""
        normals = np.array([vertex_normals(mesh, self.faces) for mesh in self.meshes])
        sun = rng.normal((0, -1, -0.6), (0.9, 0.5, 0.8))
        sun /= np.linalg.norm(sun)
        direct = (normals @ sun).clip(0)
        is_facing = direct > 0
        direct[is_facing] *= self._cast((self.meshes + 0.02 * normals)[is_facing], sun)["geomID"] < 0
        sky = 0.65 - 0.15 * normals[..., 1] - 0.3 * normals[..., 2]
        sunniness = rng.uniform(0.15, 0.7)
        light = (1.5 * sunniness * direct + (1 - sunniness) * sky) ** 0.7
        tint = (photo[::8, ::8].mean((0, 1)) / 115 + 0.02) ** 0.35 * rng.uniform(0.85, 1.25)
        return (colours * light[..., None] * tint).clip(0, 1)

    def _cast(self, origins: np.ndarray, directions: np.ndarray) -> dict[str, np.ndarray]:
        rays = (np.ascontiguousarray(part, np.float32) for part in np.broadcast_arrays(origins, directions))
        return self.scene.run(*rays, output=1)
