"""Copies the project files into the wheel, so that `spacy-tbap init` needs no checkout."""

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithTemplate(build_py):
    def run(self) -> None:
        super().run()
        template = f"{self.build_lib}/spacy_tbap/template"
        for folder in ("configs", "assets/sample"):
            self.copy_tree(folder, f"{template}/{folder}")
        self.copy_file("project.yml", template)


setup(cmdclass={"build_py": BuildWithTemplate})
