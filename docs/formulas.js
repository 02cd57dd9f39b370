document.querySelectorAll(".arithmatex").forEach((formula) => renderMathInElement(formula));
