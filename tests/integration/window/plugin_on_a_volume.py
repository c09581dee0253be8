"""The plugin as napari's menu opens it, on the one volume in ``images``."""

from importlib.resources import files

import napari
from napari.qt import get_qapp
from npe2 import PluginManager, PluginManifest
from user import User

get_qapp()
viewer, plugins = napari.Viewer(), PluginManager.instance()
if "msmodels" not in plugins:  # A checkout that is only on the path has no entry point.
    plugins.register(PluginManifest.from_file(files("msmodels.napari") / "napari.yaml"))
dock, plugin = viewer.window.add_plugin_dock_widget("msmodels", "Paint")
plugin.start.native.click()
assert "Choose the folder" in plugin.problem.text()
plugin.images.value, plugin.out.value = "images", "painted"
plugin.start.native.click()

user = User()
canvas = user.panel.canvas
viewer.dims.set_point(0, 1)
user.drag((5, 5), (5, 58))
user.choose(1)
user.drag((32, 26), (32, 38))
viewer.dims.set_point(0, 3)
user.wait_until(lambda: canvas.shown and canvas.shown.view[0].start <= 3 < canvas.shown.view[0].stop)
assert [canvas.prediction.get_value(place, world=True) for place in ((3, 32, 32), (3, 5, 30))] == [2, 1]

viewer.window.remove_dock_widget(dock)
user.wait_until(lambda: not canvas.strokes.editable)
viewer.close()
